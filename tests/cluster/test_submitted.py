"""Sweeps sent from the laptop to a cluster's job server, with S3 and MLflow on PostgreSQL."""

import os
import re
from pathlib import Path

import pytest
import requests

import sweeps
from sweeps.store import Folder
from tests.cluster.checks import RUNS, assert_no_secret, assert_same_runs
from tests.cluster.lab import MLFLOW, Cluster, run, until


@pytest.fixture(scope="module")
def head(lab, on_one_machine, services):
    with Cluster(lab, job_server=True) as started:
        yield started


@pytest.fixture
def cluster(head):
    yield head
    for worker in head.machines[1:]:
        worker.kill()


def submit(lab, cluster, *options):
    sent = lab.explore("run", "sweep.yaml", "--address", cluster.jobs, "--detach", *options)
    assert sent.returncode == 0, sent.stdout
    return re.search(r"sweep-\w+", sent.stdout)[0]


def job(cluster, job_id):
    token = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    return requests.get(f"{cluster.jobs}/api/jobs/{job_id}", headers=token)


def wait_mid_sweep(cluster, job_id, *workers):
    def waiting():
        state = job(cluster, job_id).json()
        assert state["status"] in ("PENDING", "RUNNING"), state["message"]
        return all(worker.waits_mid_sweep() for worker in workers)

    until(waiting, "the workers to be in their second packs")


@pytest.mark.parametrize("loss", ["killed", pytest.param("silent", marks=pytest.mark.slow)])
def test_a_worker_is_lost_and_another_joins(lab, cluster, hold, on_one_machine, loss):
    from mlflow import MlflowClient

    doomed, steady = [worker.wait_for_ray() for worker in [cluster.add_worker() for _ in "ab"]]
    out = f"s3://lab/{loss}"
    job_id = submit(lab, cluster, "--out", out, "--tracking-uri", MLFLOW, f"--set=name={loss}")
    wait_mid_sweep(cluster, job_id, doomed, steady)
    early = sweeps.load(out).records
    assert 0 < len(early) < RUNS
    doomed.kill(silently=loss == "silent")
    wait_mid_sweep(cluster, job_id, cluster.add_worker().wait_for_ray())
    hold.unlink()
    logs = lab.explore("job", "logs", job_id, "--follow", "--address", cluster.jobs)
    assert logs.returncode == 0 and "Report:" in logs.stdout, logs.stdout

    table = assert_same_runs(out, on_one_machine())
    assert all(Folder(out).read_run(name).ended == old.ended for name, old in early.items())
    client = MlflowClient(MLFLOW)
    shown = client.search_runs([client.get_experiment_by_name(loss).experiment_id])
    seeds = {entry.info.run_id: entry for entry in shown if entry.data.tags["level"] == "seed"}
    assert sorted(seeds) == sorted(table["mlflow_run_id"])
    assert {entry.info.status for entry in shown} == {"FINISHED"}
    for row in table.itertuples():
        figure = seeds[row.mlflow_run_id].data.metrics["final_return"]
        assert figure == pytest.approx(row.final_return)
    assert len(client.get_metric_history(row.mlflow_run_id, "coverage")) == 50
    (report,) = (entry.info.run_id for entry in shown if entry.data.tags["level"] == "report")
    page = Path(client.download_artifacts(report, "index.html")).read_text()
    assert page == Folder(out).read("report/index.html").decode()

    database = run(["pg_dump", "-U", "mlflow", "mlflow"], env=lab.postgres).stdout
    assert row.mlflow_run_id in database
    manifest = Folder(out).read("sweep.json").decode()
    assert_no_secret(database, page, manifest, logs.stdout, job(cluster, job_id).text)


def test_ray_and_mlflow_refuse_a_request_without_credentials(lab, cluster):
    search = f"{MLFLOW}/api/2.0/mlflow/experiments/search?max_results=1"
    assert requests.get(search).status_code == 401
    assert requests.get(search, auth=("admin", os.environ["MLFLOW_TRACKING_PASSWORD"])).ok
    assert requests.get(f"{cluster.jobs}/api/jobs/").status_code == 401
    refused = lab.explore("job", "status", "--address", cluster.jobs, RAY_AUTH_TOKEN="wrong")
    assert refused.returncode == 2 and "RAY_AUTH_TOKEN" in refused.stdout, refused.stdout


@pytest.mark.slow
def test_a_sweep_is_stopped_and_submitted_again(lab, cluster, hold):
    out = "s3://lab/stopped"
    worker = cluster.add_worker().wait_for_ray()
    job_id = submit(lab, cluster, "--out", out, "--set", "seeds=40")
    wait_mid_sweep(cluster, job_id, worker)
    status = lab.explore("job", "status", "--address", cluster.jobs).stdout
    assert re.search(rf"{job_id} +corridor +running .* {out}", status), status
    second = lab.explore("run", "sweep.yaml", "--out", out)
    assert second.returncode == 2 and "another sweep is running" in second.stdout, second.stdout

    assert lab.explore("job", "stop", job_id, "--address", cluster.jobs).returncode == 0
    hold.unlink()
    until(lambda: job(cluster, job_id).json()["status"] == "STOPPED", "the job to stop")
    logs = lab.explore("job", "logs", job_id, "--address", cluster.jobs).stdout
    assert "The same command continues" in logs, logs
    assert not sweeps.load(out).complete and not Folder(out).names("leases", ".lease")

    again = lab.explore("run", "sweep.yaml", "--address", cluster.jobs, "--out", out)
    assert again.returncode == 0, again.stdout
    assert len(sweeps.load(out).runs) == RUNS
    assert Folder(out).read("mlflow.db").startswith(b"SQLite")  # the snapshot
