"""The `plot()` of each result, on a figure of pyplot's, which a notebook shows by itself."""

import matplotlib
import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sohmm.filters.drawing.series import INK, STYLE, Captions, draw, look
from sohmm.filters.drawing.sketch import MOST_PANELS, Sketch
from sohmm.filters.errors import InputError
from sohmm.filters.forms.results import Batch, Forecast, Hindsight
from sohmm.filters.forms.words import printable, value_names


def of_batch(batch: Batch) -> Figure:
    if not len(batch):
        raise InputError("there are no values to plot")
    sketch, width = Sketch(), np.size(batch.value[0]) if isinstance(batch.value, np.ndarray) else 1
    sketch.add(batch)
    merged = {e.previous: e.state for e in batch.events if e.type == "states_merged"}
    captions = Captions("", value_names(batch.columns, width), batch.names, merged)
    with matplotlib.rc_context(STYLE):
        return draw(pyplot.figure(), sketch, captions)


def of_hindsight(labels: Hindsight) -> Figure:
    if labels.value is None or labels.time is None:
        raise InputError("there are no values to plot")
    t, blank = np.arange(len(labels.state)), np.full(len(labels.state), np.nan)
    count = np.searchsorted(np.sort(np.unique(labels.state, return_index=True)[1]), t, "right")
    batch = Batch(
        labels.start + t,
        labels.time,
        labels.value,
        labels.state,
        labels.probability,
        count,
        blank,
        blank,
        blank,
        events=[],
        columns=labels.columns,
        names=labels.names,
    )
    return of_batch(batch)


def of_forecast(forecast: Forecast) -> Figure:
    """Each column's mean and quantiles, or each symbol's chance, over the states' chances."""
    steps, first = forecast.steps, forecast.steps[0]
    names = value_names(forecast.columns, np.size(first.mean or 0.0))[:MOST_PANELS]
    edges, h = np.arange(len(steps) + 1) + 0.5, [step.h for step in steps]
    with matplotlib.rc_context(STYLE):
        figure = pyplot.figure(figsize=(9, 1.6 * len(names) + 3), layout="constrained")
        ratios = [2] * len(names) + [1]
        *panels, bottom = figure.subplots(len(ratios), sharex=True, height_ratios=ratios)
        for column, (panel, name) in enumerate(zip(panels, names, strict=True)):
            panel.set_ylabel(printable(name)[:28])
            for symbol in list(first.probabilities or {})[:MOST_PANELS]:
                chances = [(step.probabilities or {})[symbol] for step in steps]
                panel.plot(h, chances, ".-", label=printable(symbol)[:20])
            if first.quantiles is not None:
                levels = sorted(first.quantiles)
                rows = [[s.mean, *((s.quantiles or {})[q] for q in levels)] for s in steps]
                mean, *lines = np.array(rows).reshape(len(steps), 1 + len(levels), -1).T[column]
                panel.plot(h, mean, ".-", color=INK, label="mean")
                for k in range(len(levels) // 2):
                    band = {"color": INK, "alpha": 0.15, "fill": True, "linewidth": 0}
                    title = f"{100 * levels[k]:g}% to {100 * levels[-1 - k]:g}%"
                    panel.stairs(lines[-1 - k], edges, baseline=lines[k], label=title, **band)
                panel.use_sticky_edges = False
        below = np.zeros(len(steps))
        for label in first.state_probabilities:
            above = below + [step.state_probabilities[label] for step in steps]
            title = f"state {label}"
            bottom.stairs(above, edges, baseline=below, fill=True, label=title, **look(label))
            below = above
        bottom.set(xlabel="steps ahead", ylabel="chance", xlim=edges[[0, -1]], ylim=(0, 1))
        bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
        keys = panels[0].get_legend_handles_labels()[0] + bottom.get_legend_handles_labels()[0]
        figure.legend(handles=keys, loc="outside lower center", ncols=6, frameon=False)
    return figure
