"""optuna.db: the searches as studies, for Optuna's own tools."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import optuna
from optuna.trial import TrialState
from sqlalchemy import event

from sweeps.search import proposals
from sweeps.search.method_search import MethodSearch
from sweeps.search.scores import MINIMISED
from sweeps.spec.sections import Objective
from sweeps.store import Folder

_STATES = {"finished": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


def write_studies(folder: Folder, searches: Sequence[MethodSearch], objective: Objective) -> None:
    """Store a study named "task/method" for each search, with its trials that have ended."""
    searches = [search for search in searches if search.method.space]
    if not searches:
        folder.delete("optuna.db")
        return
    with tempfile.TemporaryDirectory() as scratch, proposals.quiet_optuna():
        file = Path(scratch, "optuna.db")
        storage = optuna.storages.RDBStorage(f"sqlite:///{file}")
        # A scratch file need not wait for the disk at each of its many commits.
        event.listen(storage.engine, "checkout", lambda db, *_: db.execute("PRAGMA synchronous=0"))
        for search in searches:
            study = optuna.create_study(
                storage=storage,
                study_name=f"{'+'.join(task.name for task in search.tasks)}/{search.method.name}",
                direction="minimize" if objective in MINIMISED else "maximize",
                load_if_exists=True,
            )
            study.set_user_attr("objective", objective)
            study.add_trials(
                proposals.to_trial(
                    search.method.space,
                    trial.point,
                    _STATES[trial.state],
                    trial.value,
                    trial=trial.number,
                    winner=trial.winner,
                )
                for trial in (trial.record for trial in search.trials)
                if trial.state != "running"
            )
        storage.engine.dispose()
        folder.write("optuna.db", file.read_bytes())
