"""Simple pictures of the tasks that bring no renderer, or one that needs a display."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_INK, _AGENT, _GOAL, _GROUND, _DOOR = "#30343b", "#0072b2", "#e69f00", "#dde1e6", "#009e73"
_SMOOTHING = 2


class _Canvas:
    """Draws in the task's coordinates, with y pointing up."""

    def __init__(self, x: tuple[float, float], y: tuple[float, float], pixels: int = 480) -> None:
        from PIL import Image, ImageDraw

        self._origin = np.array([x[0], y[1]])
        extent = np.array([x[1] - x[0], y[1] - y[0]])
        self._zoom = _SMOOTHING * pixels / extent.max()
        width, height = np.ceil(extent * self._zoom).astype(int).tolist()
        self._image = Image.new("RGB", (width, height), "white")
        self._draw = ImageDraw.Draw(self._image)

    def _pixels(self, points: Any) -> list[float]:
        return ((np.asarray(points) - self._origin) * (self._zoom, -self._zoom)).ravel().tolist()

    def line(self, points: Any, colour: str, width: float) -> None:
        self._draw.line(self._pixels(points), colour, round(width * self._zoom))

    def polygon(self, points: Any, colour: str) -> None:
        self._draw.polygon(self._pixels(points), colour)

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        corners = [(x - width / 2, y + height / 2), (x + width / 2, y - height / 2)]
        self._draw.rectangle(self._pixels(corners), colour)

    def disc(self, x: float, y: float, radius: float, colour: str) -> None:
        corners = [(x - radius, y + radius), (x + radius, y - radius)]
        self._draw.ellipse(self._pixels(corners), colour)

    def frame(self) -> NDArray[np.uint8]:
        return np.array(self._image.reduce(_SMOOTHING))


def _hill(x: Any) -> Any:
    return 0.45 * np.sin(3 * x) + 0.55


def mountain_car(position: float, goal: float) -> NDArray[np.uint8]:
    canvas = _Canvas((-1.27, 0.67), (0, 1.25))
    xs = np.linspace(-1.27, 0.67, 80)
    canvas.polygon([(-1.27, 0), *zip(xs, _hill(xs), strict=True), (0.67, 0)], _GROUND)
    top = _hill(goal) + 0.18
    canvas.line([(goal, _hill(goal)), (goal, top)], _INK, 0.008)
    canvas.polygon([(goal, top), (goal + 0.1, top - 0.035), (goal, top - 0.07)], _GOAL)
    slope = np.arctan(1.35 * np.cos(3 * position))
    x, y = position - 0.045 * np.sin(slope), _hill(position) + 0.045 * np.cos(slope)
    canvas.disc(x, y, 0.045, _AGENT)
    return canvas.frame()


def cart_pole(position: float, angle: float, track: float) -> NDArray[np.uint8]:
    canvas = _Canvas((-track - 0.5, track + 0.5), (-1.4, 1.4))
    canvas.line([(-track, 0), (track, 0)], _GROUND, 0.06)
    canvas.box(position, 0, 0.5, 0.26, _AGENT)
    canvas.line([(position, 0), (position + np.sin(angle), np.cos(angle))], _GOAL, 0.08)
    canvas.disc(position, 0, 0.05, _INK)
    return canvas.frame()


def states(shape: tuple[int, int], current: int, paying: NDArray[np.intp]) -> NDArray[np.uint8]:
    rows, columns = shape
    canvas = _Canvas((-0.5, columns - 0.5), (0.5 - rows, 0.5))
    for state in range(rows * columns):
        colour = _GOAL if state in paying else _GROUND
        canvas.box(state % columns, -(state // columns), 0.92, 0.92, colour)
    canvas.disc(current % columns, -(current // columns), 0.32, _AGENT)
    return canvas.frame()


def maze(layout: Sequence[str], ball: NDArray[Any], goal: NDArray[Any]) -> NDArray[np.uint8]:
    half_width, half_height = len(layout[0]) / 2, len(layout) / 2
    canvas = _Canvas((-half_width, half_width), (-half_height, half_height))
    for row, column in np.argwhere([[cell == "#" for cell in line] for line in layout]):
        canvas.box(column + 0.5 - half_width, half_height - row - 0.5, 1, 1, _INK)
    canvas.disc(goal[0], goal[1], 0.45, _GOAL)
    canvas.disc(ball[0], ball[1], 0.1, _AGENT)
    return canvas.frame()


def rooms(
    walls: NDArray[Any], doors: NDArray[Any], goal: NDArray[Any], agent: Any, heading: Any
) -> NDArray[np.uint8]:
    """The masks are [x, y], with y pointing down."""
    canvas = _Canvas((-0.5, len(walls) - 0.5), (0.5 - len(walls), 0.5))
    for mask, colour in (walls, _INK), (doors, _DOOR), (goal, _GOAL):
        for x, y in np.argwhere(mask):
            canvas.box(x, -y, 1, 1, colour)
    aside = heading[::-1]
    corners = agent + 0.4 * np.array([heading, aside - heading, -aside - heading])
    canvas.polygon(corners * (1, -1), _AGENT)
    return canvas.frame()
