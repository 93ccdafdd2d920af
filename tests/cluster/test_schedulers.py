"""The Slurm script on a real Slurm of one node, and a sweep that an autoscaler must serve."""

import json
import re
import shutil

import pytest
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FakeMultiNodeProvider,
)

import sweeps
from tests.cluster.checks import RUNS, assert_no_secret, assert_same_runs
from tests.cluster.lab import CLUSTER_FILES, Machine, until

pytestmark = pytest.mark.slow

SLURM = """
ClusterName=lab
SlurmctldHost={name}
SlurmUser=root
AuthInfo=socket={disk}/munge.socket
StateSaveLocation={disk}
SlurmdSpoolDir={disk}/spool
SlurmctldPidFile={disk}/slurmctld.pid
SlurmdPidFile={disk}/slurmd.pid
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
NodeName={name} CPUs=1
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture
def sweep_file(lab):
    return shutil.copytree(lab.laptop, lab.root / "copied", dirs_exist_ok=True) / "sweep.yaml"


def test_the_slurm_script(lab, sweep_file, on_one_machine):
    config, out, log = (lab.root / name for name in ("slurm.conf", "slurm", "logs/sbatch.log"))
    node = Machine(lab, "slurm", SLURM_CONF=str(config))
    config.write_text(SLURM.format(name=node.name, disk=lab.disk))
    key = f"--keyfile={lab.disk}/key"
    node.run("mungekey", key).check_returncode()
    files = (f"--{name}-file={lab.disk}/munge.{name}" for name in ("pid", "seed"))
    socket = f"--socket={lab.disk}/munge.socket"
    node.start("munged", "--foreground", "--force", f"--key-file={lab.disk}/key", socket, *files)
    until(lambda: node.run("munge", "--no-input", socket).returncode == 0, "munge")
    node.start("slurmctld", "-D")
    node.start("slurmd", "-D")
    until(lambda: "idle" in node.run("sinfo", "--noheader", "--format=%t").stdout.split(), "Slurm")

    script = CLUSTER_FILES / "slurm/sweep.sbatch"
    done = node.run("sbatch", "--wait", f"--output={log}", script, sweep_file, "--out", out)
    assert done.returncode == 0, done.stdout + log.read_text()
    assert_same_runs(out, on_one_machine())
    assert_no_secret(log.read_text())
    assert not re.search(r"\b[0-9a-f]{64}\b", log.read_text())  # the job's own token
    until(lambda: node.run("pgrep", "-r", "R,S,D", "raylet").returncode == 1, "Ray to end")
    node.kill()


def test_an_autoscaler_starts_machines_for_a_cluster_that_has_none(lab, sweep_file):
    """Ray's own autoscaler, with its provider for tests, which starts each node as a process."""
    head_id = FAKE_HEAD_NODE_ID
    config = {
        "cluster_name": "elastic",
        "max_workers": 2,
        "idle_timeout_minutes": 10,
        "upscaling_speed": 1.0,
        "provider": {
            "type": "external",  # under its own name it needs a file that Ray's wheel lacks
            "module": f"{FakeMultiNodeProvider.__module__}.FakeMultiNodeProvider",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            "launch_multiple": True,
            "head_node_id": head_id,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "small": {
                "resources": {"CPU": 1, "object_store_memory": 10**8},
                "node_config": {},
                "min_workers": 0,
                "max_workers": 2,
            },
        },
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        "initialization_commands": [],
        **{
            f"{node}_commands": []
            for node in (
                "setup",
                "head_setup",
                "worker_setup",
                "head_start_ray",
                "worker_start_ray",
            )
        },
    }
    file, out = lab.root / "autoscaling.json", lab.root / "elastic"
    file.write_text(json.dumps(config))
    head = Machine(
        lab,
        "elastic",
        RAY_FAKE_CLUSTER="1",
        RAY_enable_autoscaler_v2="1",
        RAY_CLOUD_INSTANCE_ID=head_id,
        RAY_OVERRIDE_NODE_ID_FOR_TESTING=head_id,
    )
    options = "--head", "--num-cpus=0", "--include-dashboard=false", f"--autoscaling-config={file}"
    head.start_ray(*options).wait_for_ray()
    until(lambda: "Resources" in head.run("ray", "status").stdout, "the autoscaler")

    command = "explore", "run", sweep_file, "--out", out, "--address", "auto"
    too_large = head.run(*command, "--set", "resources.cpus=2")
    assert too_large.returncode == 2 and "no autoscaler offers" in too_large.stdout, (
        too_large.stdout
    )
    done = head.run(*command)
    assert done.returncode == 0, done.stdout
    assert len(sweeps.load(out).runs) == RUNS
    assert " 2 small" in head.run("ray", "status").stdout
    head.kill()
