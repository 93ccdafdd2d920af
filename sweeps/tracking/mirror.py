"""Copies a folder's trials into a sink."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pyarrow import fs

from sweeps.records import RunRecord, TrialRecord
from sweeps.store import Folder
from sweeps.tracking import entries
from sweeps.tracking.entries import Entry
from sweeps.tracking.sink import Sink

_BATCH = 100
"""Entries in one transaction: enough to hide its cost, and soon over when the sweep is stopped."""


class Mirror:
    """Each step can be repeated, and changes only what differs."""

    def __init__(self, folder: Folder, sink: Sink) -> None:
        self._folder = folder
        self._sink = sink
        self._searches: dict[str, dict[str, TrialRecord]] = defaultdict(dict)
        self.live = True
        """False once no trial can be running, whatever its record says."""

    def send(self, trials: Sequence[TrialRecord]) -> Iterator[None]:
        """Send the trials and their runs, pausing after each batch."""
        batch: dict[str, Entry] = {}
        for trial in trials:
            self._searches[trial.search_id][trial.trial_id] = trial
            method = entries.open_method_entry(trial)
            known = method.key in self._sink.stored
            if not known or (self.live and trial.state == "running"):
                batch.setdefault(method.key, method)
            for entry in entries.trial_entries(trial, self._runs(trial)):
                batch[entry.key] = entry
                if len(batch) >= _BATCH:
                    self._put(batch)
                    yield
        self._put(batch)

    def settle(self) -> Iterator[None]:
        """Give each method its status and its winner's figures."""
        yield from self._remove_dropped_seeds()
        for search in self._searches.values():
            trials = list(search.values())
            headline = entries.headline_trial(trials)
            method = entries.method_entry(trials, headline, self._runs(headline))
            before = self._sink.stored[method.key].id
            self._put({method.key: method})
            replaced = self._sink.stored[method.key].id != before
            # An unfinished trial may have gained runs, and those of a replaced method are orphans.
            yield from self.send([t for t in trials if replaced or t.state == "running"])
            yield

    def _remove_dropped_seeds(self) -> Iterator[None]:
        trials = {name: t for search in self._searches.values() for name, t in search.items()}
        kept = {entries.seed_key(t, run_id) for t in trials.values() for run_id in _run_ids(t)}
        for key in self._sink.stored.keys() - kept:
            trial_id, is_seed, _ = key.partition("/")
            if is_seed and trial_id in trials:
                self._sink.remove(key)
                yield

    def attach_files(self) -> Iterator[None]:
        """Attach the report, and the policies of each method's winner."""
        root = f"{self._folder.root}/report"
        selector = fs.FileSelector(root, allow_not_found=True, recursive=True)
        found = self._folder.filesystem.get_file_info(selector)
        shown = (info for info in found if info.is_file and not info.base_name.startswith("."))
        names = sorted(info.path.removeprefix(f"{root}/") for info in shown)
        if report := {name: self._folder.read(f"report/{name}") or b"" for name in names}:
            entry = entries.report_entry()
            self._put({entry.key: entry})
            self._attach(entry.key, report)
            yield
        for search in self._searches.values():
            trial = entries.headline_trial(list(search.values()))
            for run_id in _run_ids(trial) if trial.winner and not trial.superseded else ():
                key = entries.seed_key(trial, run_id)
                if key in self._sink.stored and not self._sink.stored[key].files:
                    if policy := self._folder.read(self._folder.policy_name(run_id)):
                        self._attach(key, {"policy.npz": policy})
                    yield

    def _attach(self, key: str, files: Mapping[str, bytes]) -> None:
        version = entries.digest([(n, hashlib.sha256(c).digest()) for n, c in files.items()])
        if self._sink.stored[key].files != version:
            self._sink.attach(key, files, version)

    def _put(self, batch: dict[str, Entry]) -> None:
        if batch:
            self._sink.put([entry if self.live else entry.stopped() for entry in batch.values()])
        batch.clear()

    def _runs(self, trial: TrialRecord) -> dict[str, RunRecord]:
        runs = map(self._folder.read_run, _run_ids(trial))
        return {run.run_id: run for run in runs if run is not None}


def _run_ids(trial: TrialRecord) -> list[str]:
    return [run_id for run_ids in trial.runs.values() for run_id in run_ids]
