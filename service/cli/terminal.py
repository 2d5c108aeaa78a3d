"""What a person reads: progress bars, notes and the summary of states."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from tqdm import tqdm

from sohmm.filters.forms.words import printable

_SHOWN_COLUMNS = 4
_SHOWN_SYMBOLS = 4
_UNITS = {"days": 86_400, "h": 3_600, "min": 60}


def progress_bar(
    title: str, total: int | None, *, quiet: bool, unit: str = " rows"
) -> "tqdm[NoReturn]":
    """It appears only on a terminal, and only once the work has proved slow."""
    hidden = quiet or not sys.stderr.isatty()
    return tqdm(
        desc=title, total=total, unit=unit, unit_scale=True, delay=0.5, leave=False, disable=hidden
    )


def note(text: str) -> None:
    tqdm.write(text, file=sys.stderr)


def states_table(states: Sequence[Mapping[str, Any]], columns: Sequence[str] | None) -> list[str]:
    """Lay out the `states` of `GET /states`, a line each."""
    active = [state for state in states if state["merged_into"] is None]
    shown = _telling_columns(active, columns)
    figures = [_figures(state, shown) for state in active]
    headings = list(dict.fromkeys(heading for found in figures for heading in found))
    rows = [["state", "share", "first t", "typical stay", *map(printable, headings)]]
    for state, found in zip(active, figures, strict=True):
        seconds, first = state["expected_seconds"], state["first_seen"]
        title = [str(state["label"]), state["name"], "(retired)" * state["retired"]]
        rows.append(
            [
                printable(" ".join(filter(None, title))),
                f"{state['share']:.1%}",
                "" if first is None else f"{first:,}",
                _duration(seconds) if seconds else _number(state["expected_duration"], 2),
                *(found.get(heading, "") for heading in headings),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  " + "  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True))
        for row in rows
    ]
    for heir in sorted({state["merged_into"] for state in states} - {None}):
        absorbed = [str(state["label"]) for state in states if state["merged_into"] == heir]
        lines.append(f"  merged into {heir}: {', '.join(absorbed)}")
    if any(state["seasonal"] for state in active):
        lines.append("  the mean and sd leave the season out")
    return lines if active else ["  no states yet"]


def _telling_columns(
    states: Sequence[Mapping[str, Any]], names: Sequence[str] | None
) -> dict[int, str]:
    """Pick the few coordinates of a vector whose means differ most between states."""
    vectors = [state for state in states if isinstance(state["mean"], list)]
    if not vectors:
        return {}
    means, sds = (np.array([state[key] for state in vectors], float) for key in ("mean", "sd"))
    with np.errstate(all="ignore"):
        order = np.argsort(-np.ptp(means, axis=0) / sds.mean(axis=0), kind="stable")
    places = sorted(order[:_SHOWN_COLUMNS].tolist())
    return {place: names[place] if names else f"value_{place}" for place in places}


def _figures(state: Mapping[str, Any], columns: dict[int, str]) -> dict[str, str]:
    if chances := state["probabilities"]:
        likeliest = sorted(chances, key=chances.get, reverse=True)[:_SHOWN_SYMBOLS]
        shown = [f"{printable(s[:20])} {chances[s]:.0%}" for s in likeliest if chances[s] >= 0.01]
        return {"likeliest": ", ".join(shown)}
    if isinstance(state["mean"], list):
        return {f"mean {name}": _number(state["mean"][place]) for place, name in columns.items()}
    return {key: _number(state[key]) for key in ("mean", "sd", "drift") if state[key] is not None}


def _duration(seconds: float) -> str:
    unit = next((unit for unit, length in _UNITS.items() if seconds >= 2 * length), "s")
    return f"{_number(seconds / _UNITS.get(unit, 1), 2)} {unit}"


def _number(figure: float | None, digits: int = 4) -> str:
    if figure is None:
        return ""
    return f"{figure:,.0f}" if 10**digits - 1 <= abs(figure) < 1e12 else f"{figure:.{digits}g}"
