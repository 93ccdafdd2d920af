"""Checks keyword arguments from a sweep file against the signature of one of our functions."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from exploration_modules.settings import suggestion


def call_checked(function: Callable[..., Any], kwargs: Mapping[str, Any], *args: Any) -> Any:
    """Return `function(*args, **kwargs)`, or raise ValueError naming the bad keyword."""
    parameters = dict(list(inspect.signature(function).parameters.items())[len(args) :])
    values = {}
    for name, value in kwargs.items():
        if name not in parameters:
            hint = suggestion(name, parameters) if parameters else "it takes none"
            raise ValueError(f"unknown keyword argument {name!r}; {hint}")
        try:
            values[name] = TypeAdapter(parameters[name].annotation).validate_python(value)
        except ValidationError as error:
            raise ValueError(f"{name}: {error.errors()[0]['msg']}, got {value!r}") from None
    return function(*args, **values)
