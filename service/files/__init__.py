"""Users' files: the one reader of tables, and the CSV writer."""
