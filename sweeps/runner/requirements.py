"""What a machine must share with the driver before it may train: its software and its folder."""

import hashlib
import platform
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Self

import exploration_modules
from sweeps.provenance import LIBRARIES
from sweeps.store import Folder
from sweeps.store.lease import lease_files


@dataclass(frozen=True)
class Requirements:
    software: Mapping[str, str]
    folder: Folder
    leases: tuple[str, ...]
    """Files that only the folder itself has now; an earlier copy at the same path lacks them."""

    @classmethod
    def of_driver(cls, folder: Folder) -> Self:
        """The caller holds the folder's lease."""
        return cls(_software(), folder, tuple(lease_files(folder)))

    def unmet(self) -> str | None:
        """Return why this machine cannot train, if it cannot."""
        host, here = socket.gethostname(), _software()
        differences = [
            f"{name} is {here.get(name)} there and {wanted} on the driver"
            for name, wanted in self.software.items()
            if here.get(name) != wanted
        ]
        if differences:
            return f"{host} has other software than the driver: {'; '.join(differences)}"
        try:
            if not any(self.folder.read(name) for name in self.leases):
                return (
                    f"{host} does not see the sweep folder {self.folder.location}. "
                    "Use a file system that every machine mounts, or s3://"
                )
            probe = f"leases/{host}.probe"
            self.folder.write(probe, b"probe")
            self.folder.delete(probe)
        except OSError as error:
            return f"{host} cannot use the sweep folder {self.folder.location}: {error}"
        return None


def _software() -> dict[str, str]:
    found = {"python": ".".join(platform.python_version_tuple()[:2])}
    for name in LIBRARIES:
        try:
            # A driver on torch's CPU build may well lead workers on its CUDA build.
            found[name] = version(name).partition("+")[0]
        except PackageNotFoundError:
            found[name] = "missing"
    # Checkouts of different commits carry the same version number.
    files = sorted(Path(exploration_modules.__file__).parent.rglob("*.py"))
    lines = (line for file in files for line in file.read_bytes().splitlines())
    found["the hash of exploration_modules"] = hashlib.sha256(b"\n".join(lines)).hexdigest()[:12]
    return found
