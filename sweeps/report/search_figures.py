"""Figures of the search. Each function returns None where there is nothing to draw."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from sweeps.analysis.estimates import Floats, normalise
from sweeps.report import canvas, words
from sweeps.report.canvas import Pens
from sweeps.report.cautions import is_number
from sweeps.report.comparisons import Comparison
from sweeps.report.entries import FIRST_REWARD, Entry, Measure, Task, Trial, average, known

MOST_CELLS = 8
"""A heat map's side has at most this many cells; more values than that are grouped."""


def _mean(trial: Trial, measure: Measure, task: Task) -> float:
    """A trial that was pruned or lost a seed has no score to set beside the others'."""
    return average(measure.capped(trial.runs, task)) if trial.state == "finished" else np.nan


def _measures(comparison: Comparison) -> list[Measure]:
    second = [] if comparison.tasks[0].has_regret else [FIRST_REWARD]
    return list(dict.fromkeys([comparison.objective, *second]))


def _searched(comparison: Comparison, pens: Pens) -> list[Entry]:
    entries = (comparison.methods[name][0] for name in pens)
    return [e for e in entries if e.space and any(t.state == "finished" for t in e.search)]


def _side(entry: Entry, name: str) -> tuple[list[str], Callable[[Any], int]]:
    """Return a setting's labels along a heat map, and the function that finds a value's cell."""
    if not name:
        return [""], lambda value: 0
    kind, values = entry.space[name]["kind"], list(entry.space[name]["values"])
    if kind == "int" and values[1] - values[0] < MOST_CELLS:
        kind, values = "choice", list(range(values[0], values[1] + 1))
    numeric = all(map(is_number, values))
    if kind == "choice" and not (numeric and len(values) > MOST_CELLS):
        values = sorted(values) if numeric else values
        return [words.setting(value) for value in values], values.index
    low, high = min(values), max(values)
    spaced = np.geomspace if kind == "log" or (low > 0 and high > 50 * low) else np.linspace
    marks = spaced(low, high, 11)  # five cells: their edges and, between those, their centres
    labels = [f"~{words.number(centre, 2)}" for centre in marks[1::2]]
    return labels, lambda value: int(np.searchsorted(marks[2:-1:2], value))


def _plane(entry: Entry) -> tuple[str, str] | None:
    """Return the settings for the rows and columns: function by scale, where those are swept."""
    names = sorted(entry.space, key=lambda name: (name != "scale", name != "function"))
    if len(names) > 1:
        return names[1], names[0]
    return None if _numeric(entry) else ("", names[0])  # a lone number is drawn as a curve


def _heat_map(
    axes: Axes, entry: Entry, measure: Measure, task: Task, among: Floats, room: float
) -> None:
    down, along = _plane(entry) or ("", "")
    (rows, row_of), (columns, column_of) = _side(entry, down), _side(entry, along)
    cells: dict[tuple[int, int], list[Trial]] = defaultdict(list)
    for trial in entry.search:
        cell = row_of(trial.point.get(down)), column_of(trial.point[along])
        cells[cell].append(trial)
        if trial is entry.best:
            corner = (cell[1] - 0.47, cell[0] - 0.45)
            axes.add_patch(Rectangle(corner, 0.94, 0.9, fill=False, ec="#e69f00", lw=2, zorder=3))
    write: Callable[[float], str] = partial(words.fixed, places=words.decimals([abs(among).max()]))
    image = np.full((len(rows), len(columns), 4), (0.94, 0.945, 0.957, 1.0))
    for (row, column), trials in cells.items():
        means = np.array([_mean(trial, measure, task) for trial in trials])
        shade, text = 0.0, trials[0].state
        if known(means).size:
            shade = float(normalise(value := average(means), among))
            shade = 1 - shade if measure.sign < 0 and np.ptp(among) else shade
            text = words.time_to(value, task.steps) if measure.is_time else write(value)
            text += "*" * bool(np.isnan(means).any())
            image[row, column] = colormaps["Blues"](0.06 + 0.8 * shade)
        colour = "white" if shade > 0.6 else canvas.INK
        size = min(8.5, 105 * room / len(columns) / len(text))
        axes.text(column, row, text, ha="center", va="center", color=colour, size=size)
    edges = (np.arange(len(labels) + 1) - 0.5 for labels in (columns, rows))
    axes.pcolormesh(*edges, image, edgecolors="white", linewidth=1.5)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    canvas.name_ticks(axes.xaxis, columns, max(6, int(13 * room / len(columns))))
    canvas.name_ticks(axes.yaxis, rows, 12)
    axes.set_title(f"{canvas.short(entry.name)}: {measure.label}")
    axes.set_xlabel(canvas.short(along))
    axes.set_ylabel(canvas.short(down, 16))
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)


def heat_maps(comparison: Comparison, pens: Pens) -> Figure | None:
    """A row per method, with a map of its search for each measure."""
    (task,), measures = comparison.tasks, _measures(comparison)
    entries = [entry for entry in _searched(comparison, pens) if _plane(entry)]
    if not entries:
        return None
    sides = [_side(entry, plane[0])[0] for entry in entries if (plane := _plane(entry))]
    left = 0.36 + 0.072 * min(12, max(len(label) for side in sides for label in side))
    height = 0.2 + 0.28 * max(map(len, sides))
    figure, axes = canvas.panels(len(entries) * len(measures), 2, height, left=left)
    for offset, measure in enumerate(measures):
        among = known(np.array([_mean(t, measure, task) for e in entries for t in e.search]))
        for panel, entry in zip(axes[offset :: len(measures)], entries, strict=True):
            _heat_map(panel, entry, measure, task, among, canvas.WIDTH / 2 - left - 0.2)
    return figure


def _numeric(entry: Entry) -> list[str]:
    return [name for name, d in entry.space.items() if all(map(is_number, d["values"]))]


def _number_line(axes: Axes, tried: Floats) -> Callable[[Floats], Floats]:
    """Label the axis, and return where values lie on it: by logarithm if they span a decade."""
    positive = tried[tried > 0]
    logarithmic = tried.min() >= 0 and positive.size > 1 and positive[-1] >= 10 * positive[0]

    def place(values: Floats) -> Floats:
        # A value of 0, a common way to sweep "off", goes a decade below the smallest.
        return np.log10(np.maximum(values, positive[0] / 10)) if logarithmic else values

    marks = tried
    if tried.size > 6 and logarithmic:
        low, high = np.log10(positive[[0, -1]])
        powers = np.arange(np.ceil(low - 0.2), high + 0.2, 1 + (high - low) // 6)
        marks = np.append(tried[tried == 0], 10**powers)
    if tried.size <= 6 or logarithmic:
        axes.set_xticks(place(marks), [words.number(mark) for mark in marks])
    return place


def _against(
    axes: Axes, name: str, entries: Sequence[Entry], measure: Measure, task: Task, pens: Pens
) -> None:
    canvas.chart(axes, f"Mean {measure.label}", canvas.short(name))
    finished = [[t for t in entry.search if t.state == "finished"] for entry in entries]
    tried = np.unique([float(trial.point[name]) for trials in finished for trial in trials])
    place = _number_line(axes, tried)
    for entry, trials in zip(entries, finished, strict=True):
        x = place(np.array([trial.point[name] for trial in trials], float))
        y, pen = np.array([_mean(trial, measure, task) for trial in trials]), pens[entry.name]
        axes.plot(x, y, "o", color=pen["color"], alpha=0.6, markersize=4.5, markeredgewidth=0)
        chosen = {**(entry.best or trials[0]).point, name: None}
        order = [i for i in np.argsort(x) if {**trials[i].point, name: None} == chosen]
        axes.plot(x[order], y[order], **pen)
    for entry in task.entries if any(entry.bonus != "none" for entry in entries) else ():
        if entry.bonus == "none" and entry.name in pens and name not in entry.space:
            level = average(measure.capped(entry.finished, task))
            axes.axhline(level, color=pens[entry.name]["color"], linestyle="--", linewidth=1.2)


def sensitivity(comparison: Comparison, pens: Pens) -> Figure | None:
    """Each trial's score against each number that was swept, the scale first."""
    (task,), measures = comparison.tasks, _measures(comparison)
    sweeping: dict[str, list[Entry]] = defaultdict(list)
    for entry in _searched(comparison, pens):
        for name in _numeric(entry):
            sweeping[name].append(entry)
    if not sweeping:
        return None
    shown = {entry.name for entries in sweeping.values() for entry in entries}
    legend = {name: pens[name] for name in pens if name in shown or comparison.is_baseline(name)}
    panels = list(itertools.product(sorted(sweeping, key=lambda name: name != "scale"), measures))
    figure, axes = canvas.panels(len(panels), min(2, len(panels)), 2.2, legend=legend)
    for panel, (name, measure) in zip(axes, panels, strict=True):
        _against(panel, name, sweeping[name], measure, task, pens)
    return figure
