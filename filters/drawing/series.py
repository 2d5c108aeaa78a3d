"""Draw a series over its states, with the count of states beneath."""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from sohmm.filters.arrays import Floats
from sohmm.filters.drawing.sketch import MOST_PANELS, Sketch
from sohmm.filters.forms.words import counted, printable

_PALETTE = json.loads(Path(__file__).with_name("palette.json").read_bytes())
_HATCHES = ("", "///", "\\\\\\", "xxx", "...")  # for labels that must share a colour
INK = "#1f2933"
_SHADE = 0.38
_MOST_KEYS = 24
_MOST_BARS = 300  # counts beyond this many are too thin to draw as bars
STYLE: Any = {
    "text.parse_math": False,  # a column's name is text, whatever dollar signs it has
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "hatch.linewidth": 0.6,
}


class Captions(NamedTuple):
    title: str
    columns: list[str]
    names: Mapping[int, str]
    merged: Mapping[int | None, int | None]
    """The labels that were merged, and into which."""
    is_counts: bool = False
    time_name: str | None = None
    """For times that are plain numbers rather than dates."""


def save(sketch: Sketch, captions: Captions, path: Path) -> None:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of glyphs that the font lacks, and the like
        draw(Figure(), sketch, captions).savefig(path, dpi=140)


def draw(figure: Figure, sketch: Sketch, captions: Captions) -> Figure:
    buckets, columns, names = sketch.buckets, captions.columns, captions.columns[:MOST_PANELS]
    height = 3.6 if len(names) == 1 else max(0.85, 4.2 / len(names))
    figure.set_size_inches(12, height * len(names) + 1.9)
    figure.set_layout_engine("constrained")
    ratios = [height] * len(names) + [0.75]
    *panels, bottom = figure.subplots(len(ratios), sharex=True, height_ratios=ratios)
    edges = _edges(sketch, captions.time_name, bottom)
    across = {"rotation": 0, "ha": "right", "va": "center"} if len(names) > 1 else {}
    for column, (panel, name) in enumerate(zip(panels, names, strict=True)):
        _shade(panel, edges, buckets["state"])
        if "tally" in buckets:
            _draw_symbols(panel, edges, sketch)
        else:
            _draw_numbers(panel, edges, sketch, column, captions.is_counts)
        panel.set_ylabel(printable(name)[:28], **across)
    anomalies = _middles(edges)[buckets["anomaly"] > 0]
    marker: dict[str, Any] = {"marker": "v", "markersize": 4, "color": INK, "linestyle": ""}
    above = panels[0].get_xaxis_transform()
    tops = np.ones_like(anomalies)
    panels[0].plot(anomalies, tops, transform=above, clip_on=False, in_layout=False, **marker)

    bottom.stairs(buckets["count"], edges, baseline=None, color=INK, linewidth=1.2)
    bottom.set_ylabel("states", **across)
    bottom.set(xlim=edges[[0, -1]], ylim=(0, 1.15 * buckets["count"].max() + 0.2))
    bottom.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    found = f"{counted(int(buckets['count'][-1]), 'state')} in {counted(sketch.length, 'row')}"
    part = f" (the first {len(names)} of {len(columns)} columns)" * (names != columns)
    title = f"{captions.title}: " if captions.title else ""
    panels[0].set_title(f"{title}{found}{part}", loc="left", fontsize=12, pad=10)
    keys: list[Any] = _keys(sketch, captions)
    keys += [Line2D([], [], label="anomaly", **marker)] * bool(len(anomalies))
    figure.legend(handles=keys, loc="outside lower center", ncols=min(8, len(keys)), frameon=False)
    return figure


def _keys(sketch: Sketch, captions: Captions) -> list[Patch]:
    def called(label: int) -> str:
        name, heir = captions.names.get(label), captions.merged.get(label)
        own = f"{label}: {printable(name)[:28]}" if name else f"state {label}"
        return f"{own} (now {heir})" if heir else own if label else "unconfirmed"

    labels = sorted(sketch.labels, key=lambda label: label or np.inf)[:_MOST_KEYS]
    return [Patch(label=called(label), **look(label)) for label in labels]


def _edges(sketch: Sketch, time_name: str | None, axis: Axes) -> Floats:
    """Return the buckets' bounds: in time if it runs on, give or take a clock's step, else in t."""
    times = sketch.buckets["time"]
    forward = np.maximum.accumulate(times)
    span = forward[-1] - forward[0]
    if not (span > 0 and (forward - times).max() <= 0.05 * span):
        axis.set_xlabel("t")
        return np.append(sketch.buckets["t"] - 0.5, sketch.buckets["t"][0] + sketch.length - 0.5)
    edges: Floats = np.append(forward, forward[-1] + span / len(times))
    if time_name is not None:
        axis.set_xlabel(printable(time_name))
        return edges
    locator = AutoDateLocator()  # type: ignore[no-untyped-call]
    axis.xaxis.set_major_locator(locator)
    axis.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return edges / 86_400  # matplotlib counts days from 1970


def _middles(edges: Floats) -> Floats:
    """A row before a long gap stays at its own time rather than halfway across."""
    widths = np.diff(edges)
    return np.asarray(edges[:-1] + np.minimum(widths, np.median(widths)) / 2)


def look(label: int) -> dict[str, Any]:
    if not label:
        return {"facecolor": to_rgba(_PALETTE["unconfirmed"], _SHADE), "linewidth": 0}
    lap, place = divmod(label - 1, len(_PALETTE["states"]))
    colour = _PALETTE["states"][place]
    hatch = _HATCHES[lap % len(_HATCHES)]
    return {
        "facecolor": to_rgba(colour, _SHADE),
        "hatch": hatch,
        "edgecolor": colour,
        "linewidth": 0,
    }


def _shade(panel: Axes, edges: Floats, states: Floats) -> None:
    starts = np.flatnonzero(np.diff(states, prepend=-1))
    runs = np.column_stack([edges[starts], np.diff(edges[np.append(starts, len(states))])])
    for label in np.unique(states):
        own = runs[states[starts] == label].tolist()
        whole_height = panel.get_xaxis_transform()
        panel.broken_barh(own, (0, 1), transform=whole_height, snap=False, **look(int(label)))


def _draw_numbers(panel: Axes, edges: Floats, sketch: Sketch, column: int, is_counts: bool) -> None:
    low, high = sketch.buckets["low"][:, column], sketch.buckets["high"][:, column]
    middles = _middles(edges)
    if is_counts and len(low) <= _MOST_BARS:
        panel.bar(middles, high, 0.6 * np.median(np.diff(edges)), color=INK)
    elif sketch.width > 1:
        ends = np.column_stack([low, high]).ravel()
        panel.plot(np.repeat(middles, 2), ends, color=INK, linewidth=0.4)
    else:
        # Dots too, or a value between two missing ones would not show.
        size, width = (3, 0.9) if len(low) <= _MOST_BARS else (0.8, 0.5)
        panel.plot(middles, high, ".-", color=INK, linewidth=width, markersize=size)
    panel.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=is_counts))
    if is_counts:
        panel.set_ylim(bottom=0)


def _draw_symbols(panel: Axes, edges: Floats, sketch: Sketch) -> None:
    """A lane for each symbol, as thick as the symbol is common there."""
    names = [printable(str(symbol))[:20] for symbol in sketch.symbols]
    if len(names) > MOST_PANELS:
        names[MOST_PANELS - 1 :] = ["(others)"]
    starts = np.arange(0, len(edges) - 1, 1 + len(edges) // _MOST_BARS)
    tally = np.add.reduceat(sketch.buckets["tally"], starts)
    shares = tally / np.maximum(1, tally.sum(axis=1, keepdims=True))
    halves = 0.3 * shares / max(shares.max(), 1e-9)
    halves[tally > 0] = np.maximum(halves[tally > 0], 0.02)  # a rare symbol must not vanish
    bounds = np.append(edges[starts], edges[-1])
    for lane in range(len(names)):
        half = halves[:, lane]
        panel.stairs(lane + half, bounds, baseline=lane - half, fill=True, color=INK, linewidth=0)
    panel.set_yticks(range(len(names)), names)
    panel.set_ylim(len(names) - 0.4, -0.6)
