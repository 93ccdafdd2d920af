"""The user's own modules: made importable, never stale, and hashed so that edits are noticed."""

import ast
import hashlib
import importlib
import importlib.util
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

_REFERENCE = re.compile(r"([^\W\d][\w.-]*?)(?:\.py)?:[\w./-]+")
_LIBRARIES = ("exploration_modules", "sweeps", "gymnasium", "envpool")
"""Never the user's own, even in a checkout: importing these anew would split their classes."""

_imported: dict[str, tuple[Path, str]] = {}
"""The file and hash that each of the user's modules had when this process last looked."""
_data_seen: dict[Path, str] = {}
_added_to_path: list[str] = []
_last_home: Path | None = None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            if not isinstance(item, int | float):
                yield from _texts(item)


def modules_named(value: Any) -> Iterator[str]:
    """Yield the module of each `module:Name` within a JSON value."""
    for text in _texts(value):
        if ":" in text:  # a bonus may be the sum or product of two
            matches = (_REFERENCE.fullmatch(part.strip()) for part in re.split("[+*]", text))
            yield from (match[1] for match in matches if match)


def without_suffix(value: Any) -> Any:
    """Return a JSON value with each `file.py:Name` written as `file:Name`."""
    if isinstance(value, dict):
        return {name: without_suffix(item) for name, item in value.items()}
    if isinstance(value, list):
        return [without_suffix(item) for item in value]
    if isinstance(value, str) and any(modules_named(value)):
        return value.replace(".py:", ":")
    return value


class Sources:
    """The user's files that one sweep names, and those that they import in turn."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.beside: dict[str, str] = {}
        """Hash by path relative to `home`, for the files that lie there."""
        self._hashes: dict[str, dict[str, str]] = {}
        _leave_other_homes(home)

    def hashes(self, value: Any) -> dict[str, str]:
        """Return the hash, by module, of all the user's code that a JSON value refers to.

        Call it before importing that code: it drops what an edit has made stale.
        """
        found: dict[str, str] = {}
        for module in modules_named(value):
            if module not in self._hashes:
                self._hashes[module] = self._look_at(module)
            found |= self._hashes[module]
        return found

    def data_hashes(self, value: Any) -> dict[str, str]:
        """Return the hash of each file that a string in a JSON value names, such as a map."""
        found = {}
        for text in _texts(value):
            with suppress(OSError):  # most strings are no paths
                if (path := self.home / text).is_file():
                    with path.open("rb") as file:
                        digest = hashlib.file_digest(file, "sha256").hexdigest()
                    if _data_seen.get(path, digest) != digest:
                        _forget(dict(_imported))  # what is known of a task is cached by its module
                    found[f"file {text}"] = _data_seen[path] = digest
        return found

    def _open_home(self) -> None:
        """Put `home` on the path. Only on need: a stray queue.py there would hide Python's."""
        if str(self.home) not in sys.path[:1]:
            sys.path.insert(0, str(self.home))
            _added_to_path.append(str(self.home))
        importlib.invalidate_caches()

    def _look_at(self, module: str) -> dict[str, str]:
        if module == "__main__":
            raise ValueError("workers cannot import __main__; move the code to a file of its own")
        package = module.partition(".")[0]
        if package in _LIBRARIES:
            return {}
        self._open_home()
        roots = [self.home, *_editable_root(package)]
        if any(_files_of(package, roots)) and package in sys.stdlib_module_names:
            raise ValueError(f"{package!r} is also a module of Python itself; rename the file")
        files: dict[str, tuple[Path, str]] = {}
        waiting = [module]
        while waiting:
            for name, path in _files_of(waiting.pop(), roots):
                if name not in files and name.partition(".")[0] not in sys.stdlib_module_names:
                    try:
                        content = path.read_bytes()
                    except OSError as error:
                        raise ValueError(f"cannot read {path}: {error.strerror}") from error
                    # Line ends differ between checkouts of the same code.
                    digest = hashlib.sha256(b"\n".join(content.splitlines())).hexdigest()[:20]
                    files[name] = (path, digest)
                    waiting += _imports(content, name, path)
                    if path.is_relative_to(self.home):
                        self.beside[path.relative_to(self.home).as_posix()] = digest
        changed = {name for name, now in files.items() if _imported.get(name) != now}
        if changed & _imported.keys():
            # Any module that was imported before the edit may hold the old code.
            _forget(dict(_imported))
        if changed:
            _forget({name: files[name] for name in files.keys() - _imported.keys()})
        _imported.update(files)
        return {name: digest for name, (_, digest) in files.items()}


def _leave_other_homes(home: Path) -> None:
    """See that another folder's modules do not stand in for files that this one lacks."""
    global _last_home
    if home != _last_home:
        while _added_to_path:
            with suppress(ValueError):
                sys.path.remove(_added_to_path.pop())
        _forget(dict(_imported))
        _last_home = home


def _forget(modules: Mapping[str, tuple[Path, str]]) -> None:
    for name, (path, _) in modules.items():
        _imported.pop(name, None)
        module = sys.modules.pop(name, None)
        parent, _, child = name.rpartition(".")
        if module is not None and getattr(sys.modules.get(parent), child, None) is module:
            delattr(sys.modules[parent], child)
        # Python trusts cached bytecode if the file's size and second of change are the same.
        with suppress(OSError):
            Path(importlib.util.cache_from_source(str(path))).unlink()


def _editable_root(package: str) -> list[Path]:
    """Return where a package lies that is neither installed for good nor part of Python."""
    if package in sys.stdlib_module_names:
        return []
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:  # a module made at run time
        return []
    if spec is None or not spec.has_location or spec.origin is None:
        return []
    path = Path(spec.origin)
    if {"site-packages", "dist-packages"} & set(path.parts):
        return []
    return [path.parents[1] if path.stem == "__init__" else path.parent]


def _files_of(module: str, roots: list[Path]) -> Iterator[tuple[str, Path]]:
    """Yield the files under `roots` that importing `module` runs, with their module names."""
    parts = module.split(".")
    if parts[0] in _LIBRARIES or not all(0 < len(part.encode()) < 250 for part in parts):
        return
    for length in range(1, len(parts) + 1):
        stems = [root.joinpath(*parts[:length]) for root in roots]
        paths = (path for stem in stems for path in (stem / "__init__.py", Path(f"{stem}.py")))
        if path := next((path for path in paths if path.is_file()), None):
            yield ".".join(parts[:length]), path


def _imports(content: bytes, module: str, path: Path) -> Iterator[str]:
    """Yield the modules that a file may import, `module:Name` entry points included."""
    try:
        tree = ast.parse(content)
    except SyntaxError, ValueError:
        return  # importing the file gives the user the cause
    package = module.split(".") if path.stem == "__init__" else module.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            base = [*base, node.module] if node.module else base
            yield from (".".join([*base, alias.name]) for alias in node.names)
        elif isinstance(node, ast.Constant):
            yield from modules_named(node.value)
