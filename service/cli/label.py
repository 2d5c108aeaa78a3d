"""Label a file with no server: CSV on standard output, a summary on standard error.

Each row's results use only the rows up to it, exactly as a live stream's would.
With --hindsight, its state is decided by the final model and by the rows after it too.

examples:
  sohmm label cpu.csv --plot cpu.png > labels.csv
  sohmm label prices.csv --column Close
  sohmm label rig.csv --exclude anomaly changepoint
  sohmm label plant.xlsx --by sensor --hindsight
  sohmm label visits.csv --family counts
"""

import argparse
from pathlib import Path

from sohmm.service.cli.arguments import add_shared_arguments, require_files
from sohmm.service.cli.errors import CommandError
from sohmm.service.cli.settings import settings_of

_IMAGES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE ... [--column NAME ...] [--plot FILE] [options]"
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="FILE",
        help=f"draw the states into a {', '.join(_IMAGES)} file",
    )
    parser.add_argument(
        "--detail",
        action="store_true",
        help="add every state's probability, and the current state's mean and sd as known then",
    )
    parser.add_argument(
        "--hindsight",
        action="store_true",
        help="label each row knowing the whole file, which leaves none unlabelled",
    )
    add_shared_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    require_files(arguments)
    settings = settings_of(arguments)
    if arguments.plot is not None:
        if arguments.plot.suffix.lower() not in _IMAGES:
            raise CommandError(f"--plot needs a name that ends in one of {', '.join(_IMAGES)}")
        if not arguments.plot.parent.is_dir():
            raise CommandError(f"--plot: there is no folder {arguments.plot.parent}")
    from sohmm.service.cli.labelling import label_all

    label_all(arguments, settings)
