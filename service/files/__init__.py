"""Users' files: the one reader of CSV and NDJSON, and the CSV writer."""
