"""What all figures share: their look, a layout in inches, and saving.

Sizes are fixed, not fitted, because fitting draws every figure once more.
"""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from sweeps.report import words

WIDTH = 9.6
INK, MUTED, GRID = "#1c2430", "#5d6877", "#e6e9ee"
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#6a4c9c", "#8c6d31")
_GREYS = ("#6b7280", "#1f2937", "#a8b0bb")
_DASHES = ("-", "--", ":", "-.")

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": "#b9c0ca",
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.titlepad": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "xtick.color": "#b9c0ca",
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
    "lines.linewidth": 1.7,
    "legend.frameon": False,
}

Pens = Mapping[str, Mapping[str, Any]]
"""Each method's `color` and `linestyle`."""


def pens(baseline: Mapping[str, bool]) -> Pens:
    """Return a pen per method, grey for a baseline; the colours suit colour-blind readers."""
    plain = [name for name in baseline if baseline[name]]
    few = len(plain) <= len(_GREYS) and len(plain) < len(baseline)
    greys = zip(plain if few else (), _GREYS, strict=False)
    chosen = {name: {"color": grey, "linestyle": "-"} for name, grey in greys}
    for index, name in enumerate([name for name in baseline if name not in chosen]):
        lap, place = divmod(index, len(_COLOURS))
        chosen[name] = {"color": _COLOURS[place], "linestyle": _DASHES[lap % len(_DASHES)]}
    return chosen


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this. The user's own matplotlib settings play no part."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has its own fonts
        yield


def short(name: str, most: int = 26) -> str:
    """Return a name that fits a label. Its two ends are what tells it from similar ones."""
    name = words.printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def panels(
    count: int,
    columns: int,
    height: float,
    *,
    left: float = 0.62,
    right: float = 0.2,
    below: float = 0.52,
    legend: Pens | None = None,
) -> tuple[Figure, list[Axes]]:
    """Return a figure of `count` panels. Each has `left`, `right` and `below` inches of margin."""
    above, rows = 0.36, -(-count // columns)
    labels = [short(name) for name in legend or ()]
    per_row = int(WIDTH / (0.75 + 0.075 * max(map(len, labels), default=0)))
    footer = 0.22 * -(-len(labels) // per_row) + 0.08 * bool(labels)
    pitch, slot = above + height + below, WIDTH / columns
    total = rows * pitch + footer
    figure = Figure(figsize=(WIDTH, total))
    axes = []
    for index in range(count):
        row, column = divmod(index, columns)
        x, y = column * slot + left, total - (row + 1) * pitch + below
        box = (x / WIDTH, y / total, (slot - left - right) / WIDTH, height / total)
        panel = figure.add_axes(box)
        # Left to themselves, the labels are placed by measuring every tick.
        panel.xaxis.set_label_coords(0.5, -0.3 / height)
        panel.yaxis.set_label_coords(-(left - 0.18) / (slot - left - right), 0.5)
        axes.append(panel)
    if legend:
        handles = [Line2D([], [], linewidth=2.5, **pen) for pen in legend.values()]
        columns = min(per_row, len(labels))
        figure.legend(handles, labels, loc="lower center", ncols=columns, borderaxespad=0.1)
    return figure, axes


def _tick(value: float) -> str:
    return words.count(round(value, 12), digits=5)


def ticks(axis: Axis, write: Callable[[float], str] = _tick, *, log: bool = False) -> None:
    """Give an axis a few plainly written ticks; each one costs time to draw."""
    if log:
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    locator = LogLocator(numticks=6) if log else MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])
    axis.set_major_locator(locator)
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: write(value)))


def chart(axes: Axes, title: str, xlabel: str, write_y: Callable[[float], str] = _tick) -> None:
    axes.set_title(title)
    axes.set_xlabel(xlabel)
    axes.grid(axis="y")
    ticks(axes.xaxis)
    ticks(axes.yaxis, write_y)


def name_ticks(axis: Axis, names: Sequence[str], most: int = 26) -> None:
    axis.set_ticks(range(len(names)), [short(name, most) for name in names])


def save(figure: Figure) -> tuple[bytes, bytes]:
    """Return the figure as SVG and as PDF, without dates, so that a rebuild changes no byte."""
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return svg.getvalue(), pdf.getvalue()
