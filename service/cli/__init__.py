"""The `sohmm` command: one module a subcommand."""
