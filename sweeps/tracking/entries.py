"""What MLflow shows of a sweep folder, as plain values: method > trial > seed."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from statistics import fmean
from typing import Any

from sweeps.records import RunRecord, TrialRecord

STATUS = {"running": "RUNNING", "finished": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
_MEANS = ("final_return", "area_under_curve", "eval_return")
_TOTALS = ("first_reward_step", "train_seconds", "steps")
# MLflow's limits. One key or value beyond them would make a server refuse the whole run.
_NAME_LENGTH, _VALUE_LENGTH = 250, 5000

Metrics = dict[str, list[tuple[int, float]]]
"""Each metric's (step, value) points, in the order of the steps."""


@dataclass(frozen=True)
class Entry:
    """One MLflow run."""

    key: str
    """Names the entry within its sweep, for ever."""
    parent: str | None
    name: str
    status: str
    tags: Mapping[str, str]
    params: Mapping[str, str] = field(default_factory=dict)
    metrics: Metrics = field(default_factory=dict)
    started: int | None = None
    """Milliseconds since the epoch, like `ended`; None for now."""
    ended: int | None = None

    @cached_property
    def data(self) -> str:
        """A hash of what MLflow cannot change once logged. Empty means: keep what is there."""
        return digest(self.params, self.metrics, self.ended) if self.params else ""

    @cached_property
    def whole(self) -> str:
        """A hash of everything but the status and the parent."""
        return digest(self.data, self.name, self.tags)

    def stopped(self) -> Entry:
        """Return the entry as it stands once its sweep is no longer running."""
        if self.status != "RUNNING":
            return self
        tags = {**self.tags, "status": "interrupted"} if "status" in self.tags else self.tags
        return replace(self, status="KILLED", tags=tags)


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def seed_key(trial: TrialRecord, run_id: str) -> str:
    return f"{trial.trial_id}/{run_id}"


def method_key(search_id: str) -> str:
    return f"method:{search_id}"


def trial_entries(trial: TrialRecord, runs: Mapping[str, RunRecord]) -> list[Entry]:
    """Return the trial's entry, then one for each of its runs that has ended."""
    return [
        _trial_entry(trial, runs),
        *(
            _seed_entry(trial, task, runs[run_id])
            for task, run_ids in trial.runs.items()
            for run_id in run_ids
            if run_id in runs
        ),
    ]


def open_method_entry(trial: TrialRecord) -> Entry:
    """Return the parent of the trial while its search goes on."""
    tasks = list(trial.runs)
    place = tasks[0] if len(tasks) == 1 else f"{len(tasks)} tasks"
    name = f"{trial.method} on {place}"[:_NAME_LENGTH]
    return Entry(method_key(trial.search_id), None, name, "RUNNING", {"level": "method"})


def headline_trial(trials: Sequence[TrialRecord]) -> TrialRecord:
    """Return the trial that stands for its search: the confirmation, or else the best so far."""
    return max(trials, key=lambda t: (not t.superseded, t.winner, t.phase == "confirm", -t.number))


def method_entry(
    trials: Sequence[TrialRecord], headline: TrialRecord, runs: Mapping[str, RunRecord]
) -> Entry:
    """Return a search's entry, which carries the figures of `headline`, whose runs are given."""
    states = {trial.state for trial in trials if not trial.superseded}
    status = "RUNNING" if "running" in states else "FAILED" if states == {"failed"} else "FINISHED"
    entry = open_method_entry(min(trials, key=lambda trial: len(trial.runs)))
    tags = {"level": "method", "superseded": _text(not states)}
    if not headline.winner:
        return replace(entry, status=status, tags=tags)
    # Dated when it is written, since MLflow's table starts with only the 100 newest runs.
    figures = replace(_trial_entry(headline, runs), started=None)
    tags["phase"] = headline.phase
    return replace(figures, key=entry.key, parent=None, name=entry.name, status=status, tags=tags)


def report_entry() -> Entry:
    return Entry("report", None, "report", "FINISHED", {"level": "report"})


def _trial_entry(trial: TrialRecord, runs: Mapping[str, RunRecord]) -> Entry:
    number = "confirm" if trial.phase == "confirm" else f"#{trial.number}"
    entry = Entry(
        key=trial.trial_id,
        parent=method_key(trial.search_id),
        name=_name(trial, number),
        status=STATUS[trial.state],
        tags=_tags(trial, "trial", trial.state, trial.error),
    )
    if trial.state == "running" or not runs:
        return entry
    metrics: Metrics = {}
    for task, run_ids in trial.runs.items():
        seeds = [runs[run_id] for run_id in run_ids if run_id in runs]
        # A mean over the surviving seeds would flatter a setting that makes runs fail.
        if seeds and all(run.status != "failed" for run in seeds):
            suffix = f"/{_key(task)}" if len(trial.runs) > 1 else ""
            metrics |= {name + suffix: points for name, points in _mean_metrics(seeds)}
    if trial.value is not None:
        metrics["objective"] = [(max(run.steps for run in runs.values()), trial.value)]
    first, *others = runs.values()
    shared = {
        name: value
        for name, value in first.settings.items()
        if all(run.settings.get(name) == value for run in others)
    }
    return replace(
        entry,
        params=_texts(shared | {"method": trial.method, "task": ", ".join(trial.runs)}),
        metrics=metrics,
        started=min(_started(run) for run in runs.values()),
        ended=max(_ended(run) for run in runs.values()),
    )


def _seed_entry(trial: TrialRecord, task: str, run: RunRecord) -> Entry:
    steps = run.curves.get("step", [])
    metrics: Metrics = {
        _key(name): [
            (int(step), value)
            for step, value in zip(steps, values, strict=True)
            if step is not None and value is not None
        ]
        for name, values in run.curves.items()
        if name != "step"
    }
    figures = {name: getattr(run, name) for name in _MEANS + _TOTALS}
    figures |= {f"diagnostics/{_key(name)}": value for name, value in run.diagnostics.items()}
    metrics |= {
        name: [(run.steps, float(value))] for name, value in figures.items() if value is not None
    }
    tags = _texts(run.provenance) | _tags(trial, "seed", run.status, run.error)
    tags["run_id"] = run.run_id
    if "commit" in tags:
        tags["mlflow.source.git.commit"] = tags["commit"]
    own = {"method": trial.method, "task": task, "seed": run.seed, "budget": run.budget}
    return Entry(
        key=seed_key(trial, run.run_id),
        parent=trial.trial_id,
        name=_name(trial, f"{task} seed {run.seed}" if len(trial.runs) > 1 else f"seed {run.seed}"),
        status=STATUS[run.status],
        tags=tags,
        params=_texts(run.settings | own),
        metrics={name: points for name, points in metrics.items() if points},
        started=_started(run),
        ended=_ended(run),
    )


def _mean_metrics(runs: Sequence[RunRecord]) -> Iterator[tuple[str, list[tuple[int, float]]]]:
    """Yield means over the runs, at the steps that all of them reached."""
    for name in runs[0].curves:
        if name != "step":
            first, *_ = curves = [_filled(run, name) for run in runs]
            steps = [step for step in first if all(step in curve for curve in curves)]
            if steps:
                yield _key(name), [(step, fmean([c[step] for c in curves])) for step in steps]
    end = max(run.steps for run in runs)
    for name in _MEANS:
        values = [getattr(run, name) for run in runs]
        if None not in values:
            yield name, [(end, fmean(values))]
    yield "rewarded_share", [(end, fmean(run.first_reward_step is not None for run in runs))]


def _filled(run: RunRecord, name: str) -> dict[int, float]:
    """Return the curve by step. A bin in which no episode ended repeats the one before."""
    curve, last = {}, None
    for step, value in zip(run.curves.get("step", []), run.curves.get(name, []), strict=False):
        last = last if value is None else value
        if step is not None and last is not None:
            curve[int(step)] = last
    return curve


def _name(trial: TrialRecord, suffix: str) -> str:
    point = (
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={_text(value)}"
        for name, value in trial.point.items()
    )
    suffix = suffix[-_NAME_LENGTH // 2 :]
    return " ".join([trial.method, *point])[: _NAME_LENGTH - len(suffix) - 1] + " " + suffix


def _tags(trial: TrialRecord, level: str, status: str, error: str | None) -> dict[str, str]:
    return _texts(
        {
            "level": level,
            "phase": trial.phase,
            "status": status,
            "trial": trial.number,
            "winner": trial.winner,
            "superseded": trial.superseded,
        }
        | ({"error": error} if error else {})
    )


def _started(run: RunRecord) -> int:
    return round((run.ended - run.train_seconds) * 1000)


def _ended(run: RunRecord) -> int:
    return round(run.ended * 1000)


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {_key(name): _text(value) for name, value in values.items()}


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text[:_VALUE_LENGTH].replace("\0", "")  # PostgreSQL cannot store NUL


@cache
def _key(name: str) -> str:
    """Return the name as MLflow accepts it. A hash keeps altered names apart."""
    safe = re.sub(r"[^\w\-. ]|^\.", "_", name)[:100]
    return name if safe == name else f"{safe}-{digest(name)[:6]}"
