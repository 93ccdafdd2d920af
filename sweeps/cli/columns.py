"""Plain aligned text, which needs no library to load and is never wrapped."""

from collections.abc import Sequence
from typing import Any


def printable(text: str) -> str:
    """Escape control characters, so that a name cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def columns(rows: Sequence[Sequence[Any]]) -> list[str]:
    """Return a line for each row, with a dash for None."""
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]
