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
    """For `/s` the ratio should reach the target; for `ms` it should stay below."""
    target: float

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def is_met(self) -> bool:
        return self.ratio <= self.target if self.unit == "ms" else self.ratio >= self.target


def print_comparison(rows: Iterable[Row]) -> None:
    header = ["work", "sohmm", "peer", "its figure", "ratio", "target", "result"]
    print_table("Beside the peers", header, map(_cells, rows))


def _cells(row: Row) -> list[str]:
    is_time = row.unit == "ms"
    unit = " ms" if is_time else row.unit
    return [
        row.work,
        figure(row.ours) + unit,
        row.beside,
        figure(row.theirs) + unit,
        figure(row.ratio),
        f"{'≤' if is_time else '≥'} {figure(row.target)}",
        "met" if row.is_met else "**missed**",
    ]
