"""What every sweep on a cluster must come to."""

import io
import os

import pandas as pd

import sweeps
from tests.cluster.lab import SECRETS

RUNS = 16


def assert_same_runs(out, reference):
    result = sweeps.load(out)
    table = pd.read_csv(io.BytesIO(result.folder.read("runs.csv")))
    assert result.complete
    assert sorted(table["run_id"]) == sorted(reference.records) and len(table) == RUNS
    assert len({run.final_return for run in reference.records.values()}) > 4  # seeds do differ
    for run_id, run in result.records.items():
        assert run.status == "finished"
        assert run.curves == reference.records[run_id].curves
    return table


def assert_no_secret(*texts):
    for name in SECRETS:
        assert not any(os.environ[name] in text for text in texts), name
