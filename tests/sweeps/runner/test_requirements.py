import shutil
from dataclasses import replace

import pytest

from sweeps.errors import InputError
from sweeps.runner.messages import Briefing, Orders
from sweeps.runner.requirements import Requirements
from sweeps.runner.worker import Worker
from sweeps.search import Campaign
from sweeps.spec import load_sweep
from sweeps.store import Folder
from sweeps.store.lease import hold


def test_a_machine_needs_the_very_folder_and_the_same_software(tmp_path):
    folder = Folder(tmp_path / "shared")
    with hold(folder):
        stale_copy = Folder(shutil.copytree(folder.path, tmp_path / "copy"))
    with hold(folder):
        wanted = Requirements.of_driver(folder)
        assert wanted.unmet() is None
        assert "does not see" in replace(wanted, folder=stale_copy).unmet()
        assert "1.0 on the driver" in replace(wanted, software={"numpy": "1.0"}).unmet()


def test_a_worker_on_an_unfit_machine_stops_the_sweep_and_stores_nothing(scripted, tmp_path):
    sweep, folder = load_sweep(scripted.sweep_of()), Folder(tmp_path)
    unfit = Requirements({}, folder, ("leases/unseen.lease",))
    worker = Worker(Briefing(folder, "", {}, "cpu", sweep.evaluate, 60, unfit))
    report = worker.work(Orders(Campaign(sweep, folder).next_jobs(), seconds=60))
    assert "does not see" in report.fatal
    assert folder.run_ids() == []


def test_credentials_in_a_folders_address_are_refused_and_not_repeated():
    with pytest.raises(InputError, match="AWS_ACCESS_KEY_ID") as refusal:
        Folder("s3://me:hunter/2@bucket/sweep")
    assert "hunter" not in str(refusal.value)
