"""Pictures of results, for Python and the command line alike."""
