"""Reads a sweep file, checks all of it, and fills in its defaults."""

from sweeps.spec.loading import load_sweep
from sweeps.spec.resolved import Dimension, Method, Point, Sweep, Task, flat_settings

__all__ = ["Dimension", "Method", "Point", "Sweep", "Task", "flat_settings", "load_sweep"]
