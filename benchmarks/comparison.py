"""A figure of sohmm's beside a peer's, and the table of such rows."""

from collections.abc import Iterable
from dataclasses import dataclass

from benchmarks.report import figure, print_table


@dataclass(frozen=True)
class Row:
    work: str
    beside: str
    ours: float
    theirs: float
    unit: str
    """For `/s` the ratio should reach the target; for any other it should stay below."""
    target: float | None

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def is_rate(self) -> bool:
        return self.unit == "/s"


def print_comparison(rows: Iterable[Row]) -> None:
    header = ["work", "sohmm", "peer", "its figure", "ratio", "target", "result"]
    print_table("Beside the peers", header, map(_cells, rows))


def _cells(row: Row) -> list[str]:
    unit = row.unit if row.is_rate else f" {row.unit}"
    cells = [row.work, figure(row.ours) + unit, row.beside, figure(row.theirs) + unit]
    if row.target is None:
        return [*cells, figure(row.ratio), "", ""]
    is_met = row.ratio >= row.target if row.is_rate else row.ratio <= row.target
    target = f"{'≥' if row.is_rate else '≤'} {figure(row.target)}"
    return [*cells, figure(row.ratio), target, "met" if is_met else "**missed**"]
