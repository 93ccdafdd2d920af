"""Functions of a count. Each takes N, a state's visits with this one, and n, all visits so far."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exploration_modules.settings import import_object, match_name

CountFunction = Callable[[NDArray[Any], NDArray[Any]], NDArray[np.float64]]


def mbie_eb(visits: NDArray[Any], total: NDArray[Any]) -> NDArray[np.float64]:
    """1 / sqrt(N) (Strehl and Littman 2008)."""
    return 1 / np.sqrt(visits)


def beb(visits: NDArray[Any], total: NDArray[Any]) -> NDArray[np.float64]:
    """1 / N (Kolter and Ng 2009)."""
    return 1 / visits


def ucb(visits: NDArray[Any], total: NDArray[Any]) -> NDArray[np.float64]:
    """sqrt(2 ln n / N) (Auer et al. 2002)."""
    return np.sqrt(2 * np.log(total) / visits)


FUNCTIONS: dict[str, CountFunction] = {"mbie-eb": mbie_eb, "beb": beb, "ucb": ucb}


def function_name(name: str) -> str:
    """Return a function's proper name, after trying it out, or raise ValueError with the cause."""
    if ":" not in name:
        return match_name(name, FUNCTIONS, "function")
    function, visits = count_function(name), np.array([1.0, 2.0, 1000.0])
    try:
        paid = np.asarray(function(visits, np.array([1.0, 5.0, 2000.0])), dtype=float)
    except Exception as error:  # a user's function can raise anything
        raise ValueError(
            f"{name} must take a numpy array of counts; it raised {type(error).__name__}: {error}"
        ) from error
    if paid.shape != (3,) or not np.isfinite(paid).all():
        raise ValueError(f"{name} must return a finite number per count; 1, 2, 1000 gave {paid}")
    return name


def count_function(name: str) -> CountFunction:
    """Return a built-in function, or the user's `module:function` of (N) or of (N, n)."""
    if ":" not in name:
        return FUNCTIONS[match_name(name, FUNCTIONS, "function")]
    function = import_object(name)
    if not callable(function):
        raise ValueError(f"{name} is not a function")
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    needed = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    if len(needed) > 1:
        return lambda visits, total: function(visits, total)
    return lambda visits, total: function(visits)
