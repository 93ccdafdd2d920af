"""Runs a study as an ordinary sweep, and stores its table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

import sweeps
from sweeps.result import SweepResult
from sweeps.spec import load_sweep
from sweeps.store import Folder
from sweeps.store.tables import to_csv
from sweeps.studies.study import Study, load_study
from sweeps.studies.table import Form, study_table


class Part(NamedTuple):
    """One sweep of a study, with its rows of the table."""

    study: Study
    form: Form
    result: SweepResult
    table: pd.DataFrame


def reproduce(
    study: Study, out: str, *, quick: bool = False, overrides: Sequence[str] = (), **options: Any
) -> list[Part]:
    """Run a study, and those it includes, and write `out`/table.csv. `options` go to sweeps.run."""
    changed = any(not change.startswith(("resources.", "limits.")) for change in overrides)
    form: Form = "quick" if quick else "changed" if changed else "full"
    studies = {out: study} | {f"{out}/{name}": load_study(name) for name in study.includes}
    changes = {place: [*each.quick * quick, *overrides] for place, each in studies.items()}
    for place, each in studies.items():  # a mistake in a later part must stop the first too
        load_sweep(each.path, changes[place])
    parts = []
    for place, each in studies.items():
        result = sweeps.run(each.path, place, overrides=changes[place], **options)
        parts.append(Part(each, form, result, study_table(each, result, form)))
        Folder(out).write("table.csv", to_csv(pd.concat(part.table for part in parts)))
    return parts
