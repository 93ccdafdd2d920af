"""A sweep as plain JSON values, with the place where each of them was written."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from sweeps.errors import InputError

MAX_BYTES = 256 * 1024
MAX_VALUES = 250_000
"""How many values a sweep may hold once its aliases are expanded."""
MAX_DEPTH = 32

Key = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""

_TAG = "tag:yaml.org,2002:"
_DECIMAL_COMMA = "write a decimal point, as in 0.1, or a space after a comma that parts two values"


class Mistake(Exception):
    """Something wrong with the value at `key`."""

    def __init__(self, key: Key, cause: str) -> None:
        super().__init__(cause)
        self.key = key


@contextmanager
def blame(key: Key, prefix: str = "") -> Iterator[None]:
    """Turn a ValueError into a mistake at `key`."""
    try:
        yield
    except ValueError as error:
        raise Mistake(key, f"{prefix}{error}") from error


class Document:
    """A sweep's values, from YAML, JSON or a mapping."""

    def __init__(self, label: str) -> None:
        self.data: Any = None
        self._label = label
        self._places: dict[Key, str] = {}
        self._values = 0
        self._yaml = YAML(typ="safe", pure=True)
        self._overriding = False

    def explain(self, mistake: Mistake) -> InputError:
        """Return the error that names the mistake's file, line and key."""
        key = mistake.key
        known = (key[:length] for length in range(len(key), -1, -1))
        place = next((self._places[part] for part in known if part in self._places), self._label)
        name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)[1:]
        return InputError(": ".join(filter(None, [place, name[:200], str(mistake)])))

    def read(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise Mistake((), f"cannot read the file: {error.strerror}") from error
        self.data = self._parse(content, ())

    def adopt(self, source: Mapping[str, Any]) -> None:
        self.data = self._copy(source, ())

    def override(self, assignment: str) -> None:
        """Apply `a.b=value`, where the value is YAML and a number picks an item of a list."""
        label = f"--set {assignment[:200]}"
        dotted, equals, text = assignment.partition("=")
        parts = dotted.strip().split(".")
        if not equals or not all(parts):
            raise InputError(f"{label}: write key=value, as in --set search.trials=5")
        holder, key = self.data, tuple[str | int, ...]()
        while True:
            part: str | int
            if isinstance(holder, dict):
                # A name may hold dots itself, as in a method called `scale-0.1`.
                lengths = range(len(parts), 0, -1)
                length = next((n for n in lengths if ".".join(parts[:n]) in holder), 1)
                part, parts = ".".join(parts[:length]), parts[length:]
                if holder.get(part) is None:
                    holder[part] = {}
                    self._places[*key, part] = label
            elif isinstance(holder, list) and parts[0] in map(str, range(len(holder))):
                part, parts = int(parts[0]), parts[1:]
            else:
                raise InputError(f"{label}: {key[-1]!r} has no {parts[0]!r}; set it as a whole")
            key = (*key, part)
            if not parts:
                break
            holder = holder[part]
        self._places = {at: place for at, place in self._places.items() if at[: len(key)] != key}
        self._places[key] = label
        self._overriding = True
        holder[part] = self._parse(text.encode(errors="surrogateescape"), key)

    def _parse(self, content: bytes, key: Key) -> Any:
        if len(content) > MAX_BYTES:
            raise Mistake(key, f"a sweep file may have {MAX_BYTES // 1024} kB at most")
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.max_depth = MAX_DEPTH
        try:
            node = self._yaml.compose(content)
        except MarkedYAMLError as error:
            self._place(key, error.problem_mark or error.context_mark)
            cause = (error.problem or "").partition("\n")[0]
            if error.context and error.context_mark:
                cause += f" ({error.context} from line {error.context_mark.line + 1})"
            if "'\\t'" in cause:
                cause += "; indent with spaces, not tabs"
            elif (at := content.find("\N{NO-BREAK SPACE}".encode())) >= 0:
                line = content.count(b"\n", 0, at) + 1
                cause += f"; line {line} has a no-break space, which YAML does not take for a space"
            raise Mistake(key, f"not valid YAML: {cause}") from error
        # The scanner lets the last three out on a bad escape or version directive.
        except (YAMLError, ValueError, OverflowError, AssertionError) as error:
            cause = " ".join(str(error).replace('in "<byte string>",', "at").split())
            raise Mistake(key, f"not YAML text in UTF-8: {cause}") from error
        if node is None:
            return None
        self._place(key, node.start_mark)
        return self._build(node, key)

    def _place(self, key: Key, mark: Any) -> None:
        if not self._overriding:
            self._places[key] = f"{self._label}, line {mark.line + 1}"

    def _count(self, key: Key, depth: int) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise Mistake(key[:1], f"more than {MAX_VALUES:,} values once aliases are expanded")
        if depth > MAX_DEPTH:
            raise Mistake(key[:1], f"nested more than {MAX_DEPTH} deep, or holds itself")

    def _build(self, node: Node, key: Key) -> Any:
        self._count(key, len(key))
        if isinstance(node, ScalarNode):
            return self._scalar(node, key)
        if node.tag not in (f"{_TAG}seq", f"{_TAG}map"):
            raise Mistake(key, f"the tag {node.tag} is not supported")
        if isinstance(node, SequenceNode):
            _refuse_decimal_commas(node.value, key)
            for index, item in enumerate(node.value):
                self._place((*key, index), item.start_mark)
            return [self._build(item, (*key, index)) for index, item in enumerate(node.value)]
        built = {}
        for name, (name_node, value) in self._entries(node, key, 0).items():
            self._place((*key, name), name_node.start_mark)
            built[_text(name, key)] = self._build(value, (*key, name))
        return built

    def _entries(self, node: Node, key: Key, merges: int) -> dict[str, tuple[Node, Node]]:
        """Return a mapping's entries, its merges included, by their names as written."""
        if not isinstance(node, MappingNode):
            raise Mistake(key, "only mappings can be merged with <<")
        self._count(key, merges)
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for index, (name, value) in enumerate(node.value):
            self._count(key, merges)
            if not isinstance(name, ScalarNode):
                raise Mistake(key, "a key must be a word, not a list or a mapping")
            at = (*key, name.value)
            if index and _parted_by_bare_comma(node.value[index - 1][1], name):
                before, number = node.value[index - 1]
                self._place((*key, before.value), before.start_mark)
                cause = f"cannot tell what {number.value},{name.value} means; {_DECIMAL_COMMA}"
                raise Mistake((*key, before.value), cause)
            if name.tag == f"{_TAG}merge":
                for part in value.value if isinstance(value, SequenceNode) else [value]:
                    for other, entry in self._entries(part, key, merges + 1).items():
                        merged.setdefault(other, entry)
            elif name.value in own:
                self._place(at, name.start_mark)
                first = own[name.value][0].start_mark.line + 1
                raise Mistake(at, f"duplicate key, first given on line {first}")
            else:
                own[name.value] = (name, value)
        return merged | own

    def _scalar(self, node: ScalarNode, key: Key) -> Any:
        kind = str(node.tag).removeprefix(_TAG)
        is_label = key[-1:] == ("name",) and not {"kwargs", "methods"} & set(key)
        if kind in ("str", "timestamp", "value", "merge") or (is_label and kind != "null"):
            return _text(node.value, key)
        if kind not in ("null", "bool", "int", "float"):
            raise Mistake(key, f"the tag {node.tag} is not supported")
        if key[-1:] == ("steps",) and re.fullmatch(r"\d+\.\d{3}", node.value):
            raise Mistake(key, f"{node.value} is ambiguous; part thousands with _, as in 200_000")
        try:
            value = getattr(self._yaml.constructor, f"construct_yaml_{kind}")(node)
        except (ValueError, LookupError) as error:
            raise Mistake(key, f"cannot read {node.value[:40]!r} as {kind}") from error
        return _number(value, key)

    def _copy(self, value: Any, key: Key) -> Any:
        self._count(key, len(key))
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, Mapping):
            return {
                _text(str(name), key): self._copy(item, (*key, str(name)))
                for name, item in value.items()
            }
        if isinstance(value, str | os.PathLike):
            return _text(str(value), key)
        if isinstance(value, list | tuple | range):
            return [self._copy(item, (*key, index)) for index, item in enumerate(value)]
        if value is None or isinstance(value, int | float):
            return _number(value, key)
        raise Mistake(
            key,
            f"a {type(value).__name__} cannot be stored with a sweep; "
            "name a class or function as 'module:Name'",
        )


def _number(value: Any, key: Key) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise Mistake(key, f"{'NaN' if math.isnan(value) else value} is not a finite number")
    if isinstance(value, int) and abs(value) >= 2**63:
        raise Mistake(key, "the number is too large")
    return value


def _text(text: str, key: Key) -> str:
    # JSON writes a character beyond U+FFFF as two escapes, which YAML leaves apart.
    with blame(key, "not valid text: "):
        return text.encode("utf-16", "surrogatepass").decode("utf-16")


def _parted_by_bare_comma(left: Node, right: Node) -> bool:
    """Return whether two nodes were written like `0,1`, which YAML reads as two numbers."""
    return (
        isinstance(left, ScalarNode)
        and isinstance(right, ScalarNode)
        and right.start_mark.index == left.end_mark.index + 1
        and not (left.style or right.style)
        and bool(re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+|[kKM])?", f"{left.value},{right.value}"))
    )


def _refuse_decimal_commas(items: Sequence[Node], key: Key) -> None:
    """Refuse `[0,5, 1]` and `[0,01]`; `[16,32]` is two numbers."""
    pairs = list(pairwise(items))
    spaced = any(
        right.start_mark.line == left.end_mark.line
        and right.start_mark.index > left.end_mark.index + 1
        for left, right in pairs
    )
    for left, right in pairs:
        if _parted_by_bare_comma(left, right) and (spaced or re.match(r"0\d", right.value)):
            cause = f"cannot tell what {left.value},{right.value} means; {_DECIMAL_COMMA}"
            raise Mistake(key, cause)
