"""What a sweep folder holds, and where."""

import io
import json
import pickle
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from sweeps.errors import InputError
from sweeps.records import FORMAT_VERSION, Manifest, RunRecord, TrialRecord
from sweeps.store.files import PARTIAL, Files

MANIFEST = "sweep.json"
_OUR_NAMES = frozenset(
    [
        "runs",
        "trials",
        "checkpoints",
        "policies",
        "report",
        "runs.csv",
        "superseded.csv",
        "optuna.db",
        "mlflow.db",
    ]
)


class Folder(Files):
    """A sweep folder. Making one touches nothing, and it can be sent to a worker."""

    def read_manifest(self) -> Manifest | None:
        """Return None if no sweep was ever started here."""
        data = self.read(MANIFEST)
        if data is None:
            return None
        # A newer manifest need not parse as ours, so its version is read by itself first.
        self._require_known(self._parse(_Versioned, MANIFEST, data).format, self.location)
        return self._parse(Manifest, MANIFEST, data)

    def require_manifest(self) -> Manifest:
        manifest = self.read_manifest()
        if manifest is None:
            raise InputError(f"{self.location} is not a sweep folder: it has no {MANIFEST}")
        return manifest

    def require_unused(self) -> None:
        """Refuse to start a sweep where it would overwrite someone's files."""
        if self.path and self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.location} is a file, not a folder")
        taken = sorted(_OUR_NAMES.intersection(self.names("", "")))
        if taken:
            raise InputError(
                f"{self.location} is not a sweep folder, but holds {', '.join(taken)}, "
                "which a sweep would write to. Choose another folder."
            )

    def write_manifest(self, manifest: Manifest) -> None:
        self.write(MANIFEST, manifest.model_dump_json(indent=1).encode(), durable=True)

    def run_ids(self) -> list[str]:
        return self.names("runs", ".json")

    def read_run(self, run_id: str) -> RunRecord | None:
        """Return None if the run has not ended."""
        return self._read_record(RunRecord, f"runs/{run_id}.json")

    def write_run(self, run: RunRecord) -> None:
        self.write(f"runs/{run.run_id}.json", run.model_dump_json().encode())

    def read_trials(self) -> list[TrialRecord]:
        """Return every trial, superseded ones too."""
        names = self.names("trials", ".json")
        trials = (self._read_record(TrialRecord, f"trials/{name}.json") for name in names)
        return [trial for trial in trials if trial is not None]

    def write_trial(self, trial: TrialRecord) -> None:
        self.write(f"trials/{trial.trial_id}.json", trial.model_dump_json().encode())

    def read_checkpoint(self, run_id: str) -> Any | None:
        """Return a run's saved state. This unpickles, so only training may call it."""
        name = f"checkpoints/{run_id}.pickle"
        data = self.read(name)
        if data is None:
            return None
        stream = io.BytesIO(data)
        self._require_known(int(stream.readline().split()[-1]), f"{self.location}/{name}")
        return pickle.load(stream)

    def write_checkpoint(self, run_id: str, state: Any) -> None:
        header = f"exploration-sweeps checkpoint format {FORMAT_VERSION}\n".encode()
        data = header + pickle.dumps(state, protocol=5)
        self.write(f"checkpoints/{run_id}.pickle", data, durable=True)

    def delete_checkpoint(self, run_id: str) -> None:
        self.delete(f"checkpoints/{run_id}.pickle")

    @staticmethod
    def policy_name(run_id: str) -> str:
        return f"policies/{run_id}.npz"

    def read_policy(self, run_id: str) -> dict[str, NDArray[Any]] | None:
        data = self.read(self.policy_name(run_id))
        return None if data is None else dict(np.load(io.BytesIO(data), allow_pickle=False))

    def write_policy(self, run_id: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        self.write(self.policy_name(run_id), buffer.getvalue())

    def read_mlflow_ids(self) -> dict[str, str]:
        """Return MLflow's run ids by "trial_id/run_id"."""
        return json.loads(self.read("mlflow-ids.json") or "{}")

    def write_mlflow_ids(self, ids: Mapping[str, str]) -> None:
        self.write("mlflow-ids.json", json.dumps(ids).encode())

    def remove_partial_files(self) -> None:
        """Remove what a killed writer left. Only for the holder of the folder's lease."""
        for directory in ("", "runs", "trials", "checkpoints", "policies"):
            for name in self.names(directory, PARTIAL) if self.path else ():
                if re.fullmatch(r"\.[0-9a-f]{32}", name):  # any other is the user's
                    self.delete(f"{directory}/{name}{PARTIAL}")

    def _read_record[Record: BaseModel](self, kind: type[Record], name: str) -> Record | None:
        data = self.read(name)
        return None if data is None else self._parse(kind, name, data)

    def _parse[Record: BaseModel](self, kind: type[Record], name: str, data: bytes) -> Record:
        try:
            return kind.model_validate_json(data)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            raise InputError(
                f"{self.location}/{name} is damaged or was not written by a sweep: "
                f"{where} {problem['msg']}"
            ) from error

    @staticmethod
    def _require_known(version: int, what: str) -> None:
        if version > FORMAT_VERSION:
            raise InputError(
                f"{what} has format {version}, from a newer release of exploration-sweeps; "
                f"this one reads formats up to {FORMAT_VERSION}. Upgrade to open it."
            )


class _Versioned(BaseModel):
    format: int
