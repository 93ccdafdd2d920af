"""Reads values as people write them into settings models, and words the models' objections."""

import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from types import NoneType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from exploration_modules.settings import match_name, suggestion
from sweeps.spec.document import Key, Mistake, blame

COUNT = r"(\d[\d_]{0,24}(?:\.\d{1,24})?(?:[eE]\+?\d{1,2})?) ?([kKMBG]?)"
_FACTORS = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9, "G": 10**9}


class Kind(NamedTuple):
    """What a setting's annotation lets it hold, None aside."""

    types: frozenset[Any]
    """Any sequence counts as `list`, and any mapping or model as `dict`."""
    words: tuple[str, ...]
    item: Any
    """The annotation of a list's items."""


@lru_cache(maxsize=1024)
def kind_of(model: type[BaseModel], name: str) -> Kind:
    return _kind(model.model_fields[name].annotation)


def _kind(annotation: Any) -> Kind:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        return _kind(arguments[0])
    if origin is Union:
        parts = [_kind(argument) for argument in arguments if argument is not NoneType]
        return Kind(
            frozenset().union(*(part.types for part in parts)),
            tuple(word for part in parts for word in part.words),
            next((part.item for part in parts if part.item), None),
        )
    if origin is Literal:
        words = tuple(word for word in arguments if isinstance(word, str))
        return Kind(frozenset(map(type, arguments)) - {str}, words, None)
    if origin in (list, tuple, Sequence):
        return Kind(frozenset([list]), (), arguments[0] if arguments else None)
    if isinstance(origin, type) and issubclass(origin, Mapping | BaseModel):
        return Kind(frozenset([dict]), (), None)
    return Kind(frozenset([origin]), (), None)


def tidy(value: Any, kind: Kind, key: Key) -> Any:
    """Return `value` with counts such as 200k expanded and words spelled the one valid way."""
    numeric = bool(kind.types) and kind.types <= {int, float, list} and kind.types != {list}
    if isinstance(value, list) and kind.item:
        items = _kind(kind.item)
        return [tidy(item, items, (*key, index)) for index, item in enumerate(value)]
    if isinstance(value, bool) and numeric:
        raise Mistake(key, f"expected a number, got {str(value).lower()}")
    if isinstance(value, float) and value == 0:
        return 0.0  # not -0.0, which would hash differently
    if not isinstance(value, str):
        return value
    if kind.words and not kind.types:
        with blame(key):
            return match_name(value, kind.words, "value")
    if numeric and re.fullmatch(r"[-+]?\d+([,' ]\d+)+(\.\d+)?([eE][-+]?\d+)? ?[kKM]?", value):
        raise Mistake(
            key,
            f"cannot tell what {value} means; write a decimal point (0.1), "
            "thousands as 200_000 or 200k, and several values in brackets ([0, 1])",
        )
    if numeric and (count := re.fullmatch(COUNT, value)):
        if kind.types == {int} and re.fullmatch(r"\d+\.\d{3}", value):
            raise Mistake(key, f"{value} is ambiguous; part thousands with _, as in 200_000")
        number = Decimal(count[1].replace("_", "")) * _FACTORS[count[2]]
        return int(number) if number == int(number) else float(number)
    return value


def refuse_unknown(names: Iterable[str], valid: Iterable[str], key: Key, what: str) -> None:
    valid = list(valid)
    for name in names:
        if name not in valid:
            hint = suggestion(name, valid) if valid else "there are none"
            if ":" in name:
                hint = "put a space after the colon"
            raise Mistake((*key, name), f"{what} {name[:200]!r}; {hint}")


def as_mapping(value: Any, key: Key) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise Mistake(key, f"expected a mapping of `key: value`, got {value!r:.80}")
    return value


def read_model[Model: BaseModel](model: type[Model], value: Any, key: Key) -> Model:
    """Return the model that a mapping in the sweep describes."""
    given = as_mapping(value, key)
    refuse_unknown(given, model.model_fields, key, "unknown key")
    tidied = {name: tidy(item, kind_of(model, name), (*key, name)) for name, item in given.items()}
    try:
        return model.model_validate(tidied)
    except ValidationError as error:
        inner, cause = objection(error)
        raise Mistake((*key, *inner[:1]), cause) from error


def objection(error: ValidationError) -> tuple[Key, str]:
    """Return where a model's first objection lies, and its wording."""
    errors = error.errors()
    # Each side of a union objects, and the one that got furthest is the one the user meant.
    rivals = [other for other in errors if other["loc"][:1] == errors[0]["loc"][:1]]
    first = max(rivals, key=lambda rival: len(rival["loc"]))
    if first["type"] in ("value_error", "assertion_error"):
        return first["loc"], str(first["ctx"]["error"])
    if first["type"] == "missing":
        return first["loc"], f"{first['loc'][-1]!r} is required"
    if first["type"] == "extra_forbidden":
        return first["loc"], f"unknown key {first['loc'][-1]!r}"
    cause = first["msg"].replace("Input should", "should").replace("tuple", "list")
    return first["loc"], f"{cause}, got {first['input']!r:.80}"


def field_defaults(model: type[BaseModel]) -> dict[str, Any]:
    """Return a model's defaults as JSON values, or raise ValueError if one cannot be stored."""
    defaults: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        if not field.is_required():
            default = field.get_default(call_default_factory=True, validated_data=defaults)
            try:
                defaults[name] = to_jsonable_python(default)
            except PydanticSerializationError as error:
                raise ValueError(f"the default of {name} must be a plain JSON value") from error
    return defaults
