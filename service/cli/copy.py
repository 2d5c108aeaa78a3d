"""Copy a whole database into an empty one: streams, models, history, events and the made token.

Either may be an SQLite file or a postgresql:// URL. The copy is of one moment and is all or
nothing. The source may be serving, so this also makes a backup:

  sohmm copy sohmm.db postgresql://user@host/name
  sohmm copy sohmm.db backup.db
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="the database to read")
    parser.add_argument("target", metavar="TARGET", help="a new file, or a database not yet used")


def run(arguments: argparse.Namespace) -> None:
    from sohmm.filters.forms.words import counted
    from sohmm.service.cli.terminal import progress_bar
    from sohmm.service.storage.transfer import copy_database

    with progress_bar("Copying", None, quiet=False, unit=" streams") as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        count = copy_database(arguments.source, arguments.target, report)
    print(f"Copied {counted(count, 'stream')}.")
