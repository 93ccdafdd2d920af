"""The sweep folder: the truth of which MLflow and the report are views."""

from sweeps.store.folder import Folder

__all__ = ["Folder"]
