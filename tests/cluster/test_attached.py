"""Sweeps started on a cluster's head: what is refused, and what survives."""

import shutil

import pytest

import sweeps
from tests.cluster.checks import RUNS, assert_same_runs
from tests.cluster.lab import MLFLOW, SERVICES, Cluster, until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("services")]


@pytest.fixture
def explore_run(lab):
    """The command, with its files where only the head is told to look."""
    home = shutil.copytree(lab.laptop, lab.root / "copied", dirs_exist_ok=True)
    return lambda cluster, *more: (
        *("explore", "run", home / "sweep.yaml", "--address", cluster.address),
        *more,
    )


def test_what_cannot_work_is_refused_before_training(lab, explore_run, hold):
    def assert_refused(cause, *options, **variables):
        done = cluster.head.run(*explore_run(cluster, "--out", out, *options), **variables)
        assert done.returncode == 2 and cause in done.stdout, done.stdout
        assert "Traceback" not in done.stdout

    out = "s3://lab/refused"
    with Cluster(lab, job_server=False) as cluster:
        worker = cluster.add_worker().wait_for_ray()
        assert_refused("1 CPU, 0.5 GPU", "--set", "resources.gpus=0.5")
        assert_refused(f"{worker.name} does not see the sweep folder", "--out", lab.disk / "out")
        assert_refused("does not answer", "--tracking-uri", f"http://{SERVICES}:1")
        assert_refused("401", "--tracking-uri", MLFLOW, MLFLOW_TRACKING_PASSWORD="")
        assert_refused("RAY_AUTH_TOKEN", RAY_AUTH_TOKEN="wrong")

        older = lab.root / "older" / "gymnasium-0.1.dist-info"
        older.mkdir(parents=True)
        (older / "METADATA").write_text("Name: gymnasium\nVersion: 0.1\n")
        path = ":".join(filter(None, [str(older.parent), worker.variables.get("PYTHONPATH")]))
        cluster.add_worker(PYTHONPATH=path).wait_for_ray()
        assert_refused("gymnasium is 0.1 there")

        outsider = lab.explore("run", "sweep.yaml", "--out", out, "--address", f"{SERVICES}:1")
        assert outsider.returncode == 2 and "no Ray cluster answers" in outsider.stdout
    with pytest.raises(sweeps.InputError, match="not a sweep folder"):
        sweeps.load(out)


def test_a_late_machine_that_lacks_the_folder_trains_nothing(lab, explore_run, hold):
    out = lab.root / "shared"
    with Cluster(lab, job_server=False) as cluster:
        first = cluster.add_worker().wait_for_ray()
        sweep = cluster.head.start(*explore_run(cluster, "--out", out), log="late")
        until(first.waits_mid_sweep, "the first worker")
        late = cluster.add_worker(unmounted=out).wait_for_ray()
        assert sweep.wait(600) == 1
        assert f"{late.name} does not see the sweep folder" in lab.log("late")
        assert late.run("find", out, "-name", "*.json").stdout == ""


def test_after_the_head_is_lost_the_same_command_finishes(lab, explore_run, hold, on_one_machine):
    from mlflow import MlflowClient

    options = "--out", "s3://lab/beheaded", "--tracking-uri", MLFLOW, "--set", "name=beheaded"
    with Cluster(lab, job_server=False) as cluster:
        first = cluster.add_worker().wait_for_ray()
        cluster.head.start(*explore_run(cluster, *options), log="beheaded")
        until(first.waits_mid_sweep, "the first worker")
        cluster.head.kill(silently=True)
    early = sweeps.load(options[1]).records
    assert 0 < len(early) < RUNS
    hold.unlink()

    with Cluster(lab, job_server=False) as cluster:
        cluster.add_worker().wait_for_ray()
        done = cluster.head.run(*explore_run(cluster, *options))
    assert done.returncode == 0, done.stdout
    table = assert_same_runs(options[1], on_one_machine())
    late = sweeps.load(options[1]).records
    assert all(late[name].ended == run.ended for name, run in early.items())
    client = MlflowClient(MLFLOW)
    shown = client.search_runs([client.get_experiment_by_name("beheaded").experiment_id])
    seeds = [entry.info.run_id for entry in shown if entry.data.tags["level"] == "seed"]
    assert sorted(seeds) == sorted(table["mlflow_run_id"])
    assert {entry.info.status for entry in shown} == {"FINISHED"}
