"""Numbers, settings and lists of names as a reader would write them."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

MISSING = "-"


def printable(text: str) -> str:
    """Return the text on one line, without the control characters that steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def number(value: float, digits: int = 3) -> str:
    """Return about `digits` significant digits, and no exponent in the everyday range."""
    if math.isnan(value):
        return MISSING
    if 10**digits - 0.5 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"


def decimals(values: Sequence[float]) -> int:
    """Return the decimals for a column: about three digits, and one more to tell the best apart."""
    distinct = sorted({value for value in values if math.isfinite(value)})
    largest = max(map(abs, distinct), default=0) or 1
    places = max(0, 2 - math.floor(math.log10(largest * (10 if 0.5 <= largest < 1 else 1))))
    best, finer = ({round(value, n) for value in distinct[-2:]} for n in (places, places + 1))
    return places + (len(finer) > len(best))


def fixed(value: float, places: int) -> str:
    if abs(value) >= 1e5:
        return count(value, digits=4)
    return MISSING if math.isnan(value) else f"{value:z,.{places}f}"


def count(value: float, digits: int = 3) -> str:
    """Return a number of steps as 950, 14.2k or 3M."""
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if abs(value) >= size * 0.9995:
            return number(value / size, digits) + unit
    return number(value, digits)


def time_to(steps: float, budget: int) -> str:
    """Return a time in steps that may lie beyond the budget."""
    return f">{count(budget)}" if steps > budget else count(steps)


def duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{number(seconds / size, 2)} {unit}"
    return f"{number(round(seconds, 2), 2)} s"


def setting(value: Any) -> str:
    if isinstance(value, float):
        return number(value)
    return value if isinstance(value, str) else json.dumps(value)


def settings(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {setting(value)}" for name, value in point.items())


def plural(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """Return "a, b and c", with a long list cut short."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def verb(names: Sequence[str], singular: str, several: str) -> str:
    """Return the names followed by the form of the verb that fits them."""
    return f"{listed(names)} {singular if len(names) == 1 else several}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
