"""The lease, as on a network file system unless a test says otherwise. Tests set its age."""

import os
import subprocess
import sys
import time

import pytest

from sweeps.errors import InputError, SweepStopped
from sweeps.signals import abort, on_signal
from sweeps.store import Folder, lease, mounts
from sweeps.store.lease import hold, is_held


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "on_local_disk", lambda path: False)
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.01)
    monkeypatch.setattr(lease, "EXPIRE_SECONDS", 1000)
    return Folder(tmp_path)


def age(folder, name, seconds):
    os.utime(folder.path / name, (time.time() - seconds,) * 2)


def test_a_renewed_lease_keeps_others_out_until_it_is_released(folder):
    with hold(folder):
        assert is_held(folder)
        with pytest.raises(InputError, match="another sweep is running"), hold(folder):
            pass
    assert not is_held(folder)
    with hold(folder):
        assert len(lease.lease_files(folder)) == 1


def test_a_dead_holder_is_waited_for_until_its_lease_expires(folder, monkeypatch, caplog):
    def pass_the_time(seconds):
        waits.append(seconds)
        age(folder, "leases/dead.lease", 1001)

    waits = []
    folder.write("leases/dead.lease", b"elsewhere")
    age(folder, "leases/dead.lease", 500)
    monkeypatch.setattr(lease.time, "sleep", pass_the_time)
    with hold(folder):
        assert len(waits) == 1 and folder.read("leases/dead.lease") is None
    assert "cut off" in caplog.text


def test_a_holder_that_was_replaced_is_stopped(folder):
    with on_signal(abort), pytest.raises(SweepStopped, match="taken over"), hold(folder):
        (name,) = lease.lease_files(folder)
        for _ in range(60_000):
            folder.delete(name)  # as whoever takes over does
            time.sleep(0.01)


def test_a_late_renewal_counts_only_if_nobody_else_has_claimed(folder):
    for rivals, kept in (([], True), (["leases/rival.lease"], False)):
        for name in ("leases/mine.lease", *rivals):
            folder.write(name, b"host")
        age(folder, "leases/mine.lease", 1001)
        assert lease._renew(folder, "mine") == kept


HOLDER = """
import sys
from sweeps.store import Folder
from sweeps.store.lease import hold
with hold(Folder(sys.argv[1])):
    print(flush=True)
    input()
"""


def test_on_a_local_disk_kill_9_frees_the_folder_at_once(tmp_path, monkeypatch):
    folder, pipes = Folder(tmp_path), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], **pipes) as holder:
        holder.stdout.readline()
        assert is_held(folder)
        with pytest.raises(InputError, match="another sweep is running"), hold(folder):
            pass
        holder.kill()
    monkeypatch.setattr(lease, "EXPIRE_SECONDS", float("inf"))
    assert not is_held(folder)
    with hold(folder):
        assert len(lease.lease_files(folder)) == 1


def test_the_nearest_mount_decides_whether_a_disk_is_local(monkeypatch, tmp_path):
    table = {"/": "ext4", "/home": "nfs4", "/home/me/ssd": "xfs", "/data": "lustre"}
    listed = [type("Mount", (), {"mountpoint": p, "fstype": k}) for p, k in table.items()]
    monkeypatch.setattr(mounts.psutil, "disk_partitions", lambda all: listed)
    paths = ("/tmp/a", "/home/me/a", "/home/me/ssd/a", "/data", "/database")
    local = [mounts.on_local_disk(tmp_path / path) for path in paths]
    assert local == [True, False, True, False, True]
