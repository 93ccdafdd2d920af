"""Sweeps of exploration bonuses: `run` one, or `load` the folder that one left."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sweeps.errors import InputError, SweepStopped

if TYPE_CHECKING:
    from sweeps.result import SweepResult

__all__ = ["InputError", "SweepStopped", "load", "run"]


def run(
    sweep: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str],
    *,
    cpus: int | None = None,
    address: str | None = None,
    tracking_uri: str | None = None,
    overrides: Sequence[str] = (),
    retry_failed: bool = False,
    quiet: bool = False,
) -> "SweepResult":
    """Run a sweep, or resume or extend the one in `out`.

    Args:
        sweep: A sweep file, or its content as a dict.
        out: The sweep folder: a path or `s3://bucket/prefix`.
        cpus: Use at most this many cores. Default: all.
        address: A running Ray cluster. Default: this process's Ray, or else a private local one.
        tracking_uri: An MLflow server. Default: `mlflow.db` in the folder.
        overrides: Changes to the sweep, such as `"steps=1M"`.
        retry_failed: Try failed runs again.
        quiet: Print neither progress nor the table of methods.

    Raises:
        InputError: Bad input; nothing was started.
        SweepStopped: The sweep could not go on. A failed run raises nothing: see `result.runs`.
    """
    from sweeps.driver import Options, run_sweep

    return run_sweep(
        sweep, out, overrides, Options(cpus, address, tracking_uri, retry_failed, quiet)
    )


def load(folder: str | os.PathLike[str]) -> "SweepResult":
    """Return the sweep in a folder, finished or not: `runs`, `trials` and `curves` are frames."""
    from sweeps.result import SweepResult

    return SweepResult(folder)
