"""Whole files, written atomically, on a local disk or in an object store."""

import os
import uuid
from pathlib import Path

from pyarrow import fs

from sweeps.errors import InputError

PARTIAL = ".partial"


def require_no_credentials(location: str) -> None:
    """A folder's location is shown in messages and logs."""
    _, is_uri, rest = location.partition("://")
    if is_uri and ":" in rest.rpartition("@")[0]:
        raise InputError(
            "the sweep folder's address must hold no credentials. "
            "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead"
        )


class Files:
    """Files under one root, named by relative paths with forward slashes."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        self.path: Path | None = None
        """The root, if it is on a file system and not in an object store."""
        require_no_credentials(self.location)
        if "://" in self.location:
            uri = self.location
            if uri.startswith("s3://"):  # one request for a small file, not three
                uri += f"{'&' if '?' in uri else '?'}allow_delayed_open=true"
            try:
                self.filesystem, root = fs.FileSystem.from_uri(uri)
            except (OSError, ValueError) as error:
                raise InputError(f"cannot open the sweep folder: {error}") from error
            self.root: str = root.rstrip("/")
        else:
            self.filesystem = fs.LocalFileSystem()
            self.root = self.location = Path(self.location).expanduser().resolve().as_posix()
        if isinstance(self.filesystem, fs.LocalFileSystem):
            self.path = Path(self.root)

    def read(self, name: str) -> bytes | None:
        """Return the file's bytes, or None if it is missing or was left empty by a power cut."""
        try:
            with self.filesystem.open_input_file(f"{self.root}/{name}") as file:
                return file.read() or None
        except FileNotFoundError, NotADirectoryError:
            return None

    def write(self, name: str, data: bytes, *, durable: bool = False) -> None:
        """Replace the file whole or not at all; `durable` also waits for the disk."""
        if self.path is None:  # an object appears only once it is complete
            with self.filesystem.open_output_stream(f"{self.root}/{name}", None) as stream:
                stream.write(data)
            return
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
        try:
            with partial.open("wb") as file:
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def delete(self, name: str) -> None:
        try:
            self.filesystem.delete_file(f"{self.root}/{name}")
        except FileNotFoundError:
            return

    def names(self, directory: str, suffix: str) -> list[str]:
        """Return the names in a directory that end in `suffix`, without it."""
        selector = fs.FileSelector(f"{self.root}/{directory}".rstrip("/"), allow_not_found=True)
        found = (info.base_name for info in self.filesystem.get_file_info(selector))
        return sorted(name.removesuffix(suffix) for name in found if name.endswith(suffix))

    def upload(self, directory: Path, name: str) -> None:
        """Copy a local directory's files to `name`."""
        for file in directory.rglob("*"):
            if file.is_file():
                self.write(f"{name}/{file.relative_to(directory).as_posix()}", file.read_bytes())
