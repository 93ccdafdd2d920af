"""Which code made a run."""

import os
import platform
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

LIBRARIES = ("exploration-sweeps", "ray", "torch", "numpy", "gymnasium", "envpool", "optuna")
COMMIT_VARIABLE = "EXPLORE_COMMIT"
"""Tells a submitted sweep, whose files have left their checkout, which commit they came from."""


def provenance(home: Path) -> dict[str, str]:
    """Return the libraries' versions and, if the sweep file is under git, its commit."""
    facts = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    if commit := os.environ.get(COMMIT_VARIABLE):
        facts["commit"] = commit
    elif shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        found = subprocess.run(command, cwd=home, capture_output=True, text=True, check=False)
        if found.returncode == 0:
            facts["commit"] = found.stdout.strip()
    return facts
