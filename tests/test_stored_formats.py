"""What users stored with an earlier release opens whole."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import sweeps
from exploration_modules.rllib.ppo.policy import load_policy
from sweeps.records import FORMAT_VERSION
from sweeps.report import write_report
from sweeps.tracking import sync
from tests.sweeps import scripted

STORED = Path(__file__).parent / "stored"
MEASURES = ["phase", "method", "seed", "run_id", "steps", "final_return", "coverage"]


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    name = f"format-{request.param}"
    return STORED / f"{name}.yaml", shutil.copytree(STORED / name, tmp_path / name)


def test_it_loads_reports_and_fills_a_tracker(stored):
    _, out = stored
    result = sweeps.load(out)
    expected = pd.read_csv(out / "runs.csv", dtype={"run_id": str})
    assert len(expected) >= 2
    assert result.runs[MEASURES].to_dict("list") == expected[MEASURES].to_dict("list")
    assert result.curves.groupby("run_id").size().eq(50).all()

    write_report([result], out / "report")
    assert "count" in (out / "report/index.html").read_text()
    ids = sync(result.folder)
    with closing(sqlite3.connect(out / "mlflow.db")) as db:
        assert set(ids.values()) <= {row[0] for row in db.execute("SELECT run_uuid FROM runs")}
    assert len(ids) == len(expected)


def test_it_resumes_from_its_checkpoints_and_redoes_nothing(stored):
    file, out = stored
    before = sweeps.load(out)
    spent = {
        path.stem: before.folder.read_checkpoint(path.stem)["recorder"]["train_seconds"]
        for path in out.glob("checkpoints/*")
    }
    assert len(spent) == 5  # the baseline and each of the four bonuses

    bench = scripted.Bench(file, out, workers=1)
    bench.turn()
    bench.turn()  # one iteration, so only a resumed run can be further on than that
    assert bench.dispatcher.progress > 5 * 2 * 512 / 8000
    after = bench.finish()

    assert set(after.runs.status) == {"finished"}
    assert after.records.keys() == before.records.keys() | spent.keys()
    assert all(after.records[run_id] == run for run_id, run in before.records.items())


def test_its_policies_act(stored):
    file, out = stored
    bench = scripted.Bench(file, out)
    (task,), count = bench.sweep.tasks, bench.sweep.methods[1]
    setup = count.setup(task, {"scale": 0.1}, 0)
    policy = load_policy(bench.folder.read_policy(bench.sweep.run_id(setup)), setup)
    assert task.info.action_space.contains(policy(task.info.observation_space.low, True))
