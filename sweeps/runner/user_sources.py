"""Lets a worker import the user's files as they were when the sweep began.

Run ids hash those files, so an edit during the sweep must not reach a worker that starts later.
It also takes the files to machines that do not have them.
"""

import linecache
import sys
from collections.abc import Mapping
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, spec_from_file_location
from pathlib import Path
from typing import Any


class _Loader(SourceLoader):
    def __init__(self, path: str, source: bytes) -> None:
        self._path = path
        self._source = source

    def get_filename(self, fullname: str) -> str:
        return self._path

    def get_data(self, path: str) -> bytes:
        return self._source if path == self._path else Path(path).read_bytes()


class _Finder(MetaPathFinder):
    def __init__(self, home: str, sources: Mapping[str, bytes]) -> None:
        self._home = Path(home)
        self._sources = sources

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        stem = fullname.replace(".", "/")
        for name in (f"{stem}/__init__.py", f"{stem}.py"):
            if name in self._sources:
                file = str(self._home / name)  # the true path, so that data beside it is found
                loader = _Loader(file, self._sources[name])
                # Tracebacks and `inspect` would otherwise read the file on disk.
                lines = decode_source(self._sources[name]).splitlines(keepends=True)
                linecache.cache[file] = (len(self._sources[name]), None, lines, file)
                return spec_from_file_location(fullname, file, loader=loader)
        if any(name.startswith(f"{stem}/") for name in self._sources):
            package = ModuleSpec(fullname, None, is_package=True)
            package.submodule_search_locations = [str(self._home / stem)]
            return package
        return None


def serve(home: str, sources: Mapping[str, bytes]) -> None:
    sys.meta_path.insert(0, _Finder(home, sources))
    sys.path.append(home)
