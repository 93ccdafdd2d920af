"""Which code made a run."""

import platform
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

LIBRARIES = ("exploration-sweeps", "ray", "torch", "numpy", "gymnasium", "envpool", "optuna")


def provenance(home: Path) -> dict[str, str]:
    """Return the libraries' versions and, if the sweep file is under git, its commit."""
    facts = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    if shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        found = subprocess.run(command, cwd=home, capture_output=True, text=True, check=False)
        if found.returncode == 0:
            facts["commit"] = found.stdout.strip()
    return facts
