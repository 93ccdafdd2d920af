"""MLflow as a view of the sweep folder, which it can always be rebuilt from."""

from sweeps.tracking.destination import check_tracker
from sweeps.tracking.tracker import Tracker, sync

__all__ = ["Tracker", "check_tracker", "sync"]
