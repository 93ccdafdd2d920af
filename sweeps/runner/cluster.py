"""Starts a private local Ray, or joins one that runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import ray

from exploration_modules.rllib.quiet import start_quiet_ray
from sweeps.errors import InputError
from sweeps.runner.tuning import bundle, capacity
from sweeps.spec.resolved import Sweep
from sweeps.store import Folder

_OBJECT_STORE_BYTES = 200 * 2**20
"""Only orders and reports pass through Ray, so its default of 30% of memory would be wasted."""


@contextmanager
def connect(address: str | None, sweep: Sweep, folder: Folder, cpus: int | None) -> Iterator[None]:
    """Have Ray running, and leave it as it was found. InputError if it cannot run the sweep."""
    ours = not ray.is_initialized()
    try:
        if ours and address:
            ray.init(address=address, log_to_driver=False, logging_level="error")
        elif ours:
            threads = {"OMP_NUM_THREADS": str(max(1, int(sweep.resources.cpus)))}
            with patch.dict(os.environ, threads):
                start_quiet_ray(cpus, log_to_driver=False, object_store_memory=_OBJECT_STORE_BYTES)
        if not capacity(sweep.resources):
            raise InputError(f"no machine has what one worker needs: {bundle(sweep.resources)}")
        yield
    finally:
        if ours:
            ray.shutdown()
