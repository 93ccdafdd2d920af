"""What every component's settings share: strict models, forgiving names, `module:Name` imports."""

import difflib
import importlib
import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Base of all settings. A field's docstring is its entry in the schema and the docs."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )


def _squash(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()


def suggestion(word: str, valid: Iterable[str]) -> str:
    """Return the end of an error message: the nearest valid word, or else all of them."""
    squashed = {_squash(name): name for name in valid}
    nearest = difflib.get_close_matches(_squash(word), squashed, n=1)
    if nearest:
        return f"did you mean {squashed[nearest[0]]!r}?"
    return f"choose from {', '.join(squashed.values())}"


def match_name(word: str, valid: Iterable[str], kind: str) -> str:
    """Return the valid name that `word` spells, ignoring case, dashes and underscores."""
    names = list(valid)
    for name in names:
        if _squash(name) == _squash(word):
            return name
    raise ValueError(f"unknown {kind} {word!r}; {suggestion(word, names)}")


def import_object(reference: str) -> Any:
    """Return the object that `module:Name` names, or raise ValueError with the cause."""
    module_name, _, attribute = reference.rpartition(":")
    try:
        module = importlib.import_module(module_name.removesuffix(".py"))
    except Exception as error:  # a user's file can raise anything
        raise ValueError(
            f"cannot import {module_name!r}: {type(error).__name__}: {error}"
        ) from error
    if not hasattr(module, attribute):
        public = [name for name in vars(module) if not name.startswith("_")]
        raise ValueError(f"{module_name!r} has no {attribute!r}; {suggestion(attribute, public)}")
    return getattr(module, attribute)
