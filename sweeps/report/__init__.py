"""The report: a view of sweep folders as one page, with its tables and figures beside it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from rich.console import Console

from sweeps.report import tables, terminal
from sweeps.report.comparisons import compare
from sweeps.result import SweepResult

__all__ = ["print_summary", "summarise", "write_report"]


def summarise(result: SweepResult) -> pd.DataFrame:
    """Return summary.csv's rows: one per task and method."""
    return tables.summary_frame(compare([result]))


def print_summary(result: SweepResult | Sequence[SweepResult], console: Console) -> None:
    """Print the table of methods, the verdict, and any warnings."""
    terminal.show(compare(result if isinstance(result, Sequence) else [result]), console)


def write_report(results: Sequence[SweepResult], out: Path) -> None:
    """Write index.html, summary.csv, tables/ and figures/ into the directory `out`."""
    from sweeps.report.page import write  # matplotlib loads only when there is a page to draw

    write(results, Path(out))
