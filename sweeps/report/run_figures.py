"""Figures of the headline runs. Each function returns None where there is nothing to draw."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from sweeps.analysis import estimates
from sweeps.analysis.estimates import Floats
from sweeps.records import RunRecord
from sweeps.report import canvas, words
from sweeps.report.canvas import Pens
from sweeps.report.comparisons import Comparison, generator
from sweeps.report.entries import FIRST_REWARD, Entry, known

BAND_RESAMPLES = 500
_PERCENT: Callable[[float], str] = "{:.0%}".format


def _entries(comparison: Comparison, pens: Pens) -> list[Entry]:
    return [comparison.methods[name][0] for name in pens]


def _curves(runs: Sequence[RunRecord], name: str) -> tuple[Floats, Floats] | None:
    """Return the steps and [runs, points]. A point without a value repeats the one before."""
    runs = [run for run in runs if run.curves.get(name)]
    if not runs:
        return None
    steps = np.array(runs[0].curves["step"], float)
    curves = []
    for run in runs:
        at, values = (np.array(run.curves[key], float) for key in ("step", name))
        at, values = at[~np.isnan(values)], known(values)
        if values.size:
            curves.append(values[np.maximum(np.searchsorted(at, steps, side="right") - 1, 0)])
    return (steps, np.array(curves)) if curves else None


def _band(axes: Axes, x: Floats, band: Floats, pens: Pens, name: str) -> None:
    axes.plot(x, band[0], **pens[name])
    axes.fill_between(x, band[1], band[2], color=pens[name]["color"], alpha=0.14, linewidth=0)


def _over_time(axes: Axes, title: str, comparison: Comparison, pens: Pens, name: str) -> None:
    canvas.chart(axes, title, "environment steps")
    for entry in _entries(comparison, pens):
        if found := _curves(entry.finished, name):
            band = estimates.mean_band([found[1]], generator(), BAND_RESAMPLES)
            _band(axes, found[0], band, pens, entry.name)
    axes.set_xlim(0, comparison.tasks[0].steps)


def learning(comparison: Comparison, pens: Pens) -> Figure:
    """Return over time, beside the time to first reward or, on a task that has it, regret."""
    (task,) = comparison.tasks
    figure, (left, right) = canvas.panels(2, 2, 2.5, legend=pens)
    _over_time(left, "Task return", comparison, pens, "return")
    if task.has_regret:
        _over_time(right, "Cumulative regret", comparison, pens, "regret")
        return figure
    canvas.chart(right, "Runs rewarded at least once", "environment steps", _PERCENT)
    for entry in _entries(comparison, pens):
        times = FIRST_REWARD.values(entry.finished, task)
        steps = np.unique(np.clip([0, *times, task.steps], 0, task.steps))
        shares = estimates.share_reached(times, steps)
        right.plot(steps, shares, drawstyle="steps-post", **pens[entry.name])
    right.set(xlim=(0, task.steps), ylim=(-0.05, 1.05))
    return figure


def _strips(axes: Axes, pens: Pens, values: Sequence[Floats], marks: Floats) -> None:
    """Draw a row of dots per method, and under it `marks`, [methods, (value, low, high)]."""
    for row, (pen, dots) in enumerate(zip(pens.values(), values, strict=True)):
        dots = np.sort(dots)
        if dots.size > 200:  # evenly spaced quantiles look the same, and keep the page small
            dots = np.quantile(dots, np.linspace(0, 1, 200))
        spread = (np.arange(dots.size) * 0.618 + 0.5) % 1 * 0.36  # equal scores stay countable
        axes.plot(dots, row - 0.3 + spread, "o", color=pen["color"], alpha=0.6, ms=4.5, mew=0)
    rows = np.arange(len(pens)) + 0.24
    axes.hlines(rows, marks[:, 1], marks[:, 2], color=canvas.INK, linewidth=1.3)
    axes.plot(marks[:, 0], rows, "D", color=canvas.INK, markersize=3.5)
    axes.set_ylim(len(pens) - 0.45, -0.55)
    axes.grid(axis="x")


def scores(comparison: Comparison, pens: Pens) -> Figure:
    """Every run's score as a dot, with each method's IQM or median time and its interval."""
    measure, task = comparison.objective, comparison.tasks[0]
    left = 0.3 + 0.075 * max(len(canvas.short(name)) for name in pens)
    figure, (axes,) = canvas.panels(1, 1, 0.2 + 0.36 * len(pens), left=left, below=0.32)
    values = [np.hstack(comparison.values(measure, name)) for name in pens]
    if measure.is_time and not comparison.across:
        times = [comparison.median_time(measure, name) for name in pens]
        _strips(axes, pens, values, np.minimum(times, task.steps))
    else:
        iqms = [comparison.estimate(estimates.iqm, measure, name) for name in pens]
        _strips(axes, pens, values, np.array(iqms))
    canvas.ticks(axes.xaxis)
    canvas.name_ticks(axes.yaxis, list(pens))
    axes.tick_params(axis="y", labelcolor=canvas.INK)
    axes.set_title(words.capital(measure.label) + ", normalised" * comparison.across)
    return figure


def profiles(comparison: Comparison, pens: Pens) -> Figure:
    """The share of runs above each normalised score."""
    figure, (axes,) = canvas.panels(1, 1, 2.5, legend=pens)
    title = "Runs that score above the threshold"
    canvas.chart(axes, title, f"threshold, normalised {comparison.objective.label}", _PERCENT)
    thresholds = np.linspace(0, 1, 101)[:-1]
    for name in pens:
        strata = comparison.known_scores(comparison.objective, name)
        profile = estimates.performance_profile(strata, thresholds, generator())
        _band(axes, thresholds, profile, pens, name)
    axes.set(xlim=(0, 1), ylim=(-0.05, 1.05))
    return figure


def exploration(comparison: Comparison, pens: Pens) -> Figure | None:
    """Coverage over time, beside what the bonus and the task pay per step."""
    entries = _entries(comparison, pens)
    paid = []
    for entry in entries:
        for name, style in (("bonus", "-"), ("reward", ":")):
            found = _curves(entry.finished, name) if entry.bonus != "none" else None
            if found and (size := np.abs(found[1].mean(axis=0))).any():
                paid.append((found[0], np.where(size > 0, size, np.nan), entry.name, style))
    runs = [run for entry in entries for run in entry.finished]
    covers = len({cells for run in runs for cells in run.curves.get("coverage", ())}) > 1
    if not (covers or paid):
        return None
    count = covers + bool(paid)
    figure, axes = canvas.panels(count, count, 2.3, legend=pens)
    if covers:
        _over_time(axes[0], "Cells visited so far", comparison, pens, "coverage")
    if paid:
        title = "Bonus (solid) and task reward (dotted) per step"
        canvas.chart(axes[-1], title, "environment steps")
        canvas.ticks(axes[-1].yaxis, log=True)
        for steps, size, name, style in paid:
            axes[-1].plot(steps, size, color=pens[name]["color"], linestyle=style)
        low, high = axes[-1].get_ylim()
        axes[-1].set_ylim(10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))
        axes[-1].set_xlim(0, comparison.tasks[0].steps)
    return figure


def visits(comparison: Comparison, pens: Pens) -> Figure | None:
    """Where each method's runs spent their steps. A plain mean would show only the widest run."""
    maps = {
        entry.name: np.expm1(np.log1p(seen).mean(axis=0))
        for entry in _entries(comparison, pens)
        if (seen := [run.visits for run in entry.finished if run.visits])
    }
    if not any(counts.any() for counts in maps.values()):
        return None
    columns = len(maps) if 4 <= len(maps) <= 6 else 4
    rows, width = next(iter(maps.values())).shape
    side = canvas.WIDTH / columns - 0.42
    height = side * float(np.clip(rows / width, 0.3, 1.3))
    figure, panels = canvas.panels(len(maps), columns, height, left=0.3, right=0.12, below=0.3)
    norm = LogNorm(1, max(10, *(counts.max() for counts in maps.values())), clip=True)
    colours = colormaps["YlGnBu"]
    x_label, y_label = (canvas.short(label, 20) for label in comparison.tasks[0].map_labels)
    for axes, (name, counts) in zip(panels, maps.items(), strict=True):
        image = colours(0.08 + 0.92 * norm(np.maximum(counts, 1)), bytes=True)
        image[counts == 0] = (240, 241, 244, 255)
        axes.imshow(image, interpolation="none", aspect="auto")
        axes.set_axis_off()
        axes.set_title(canvas.short(name, int(side * 12)))
        label = {"transform": axes.transAxes, "color": canvas.MUTED, "size": 8}
        axes.text(0.5, -0.06 / height, x_label, label, ha="center", va="top")
        axes.text(-0.05 / side, 0.5, y_label, label, ha="right", va="center", rotation=90)
    return figure
