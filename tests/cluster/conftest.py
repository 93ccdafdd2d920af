import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.cluster.lab import Lab

if "EXPLORE_TEST_CLUSTER" not in os.environ:  # set by tests/cluster/run, inside its namespaces
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def lab(request):
    root = Path(tempfile.mkdtemp(prefix="lab", dir="/tmp"))  # short: it holds Unix sockets
    root.chmod(0o755)
    yield Lab(root)
    if request.session.testsfailed:
        print(f"\nThe machines' logs are in {root}/logs")
    else:
        shutil.rmtree(root, ignore_errors=True)


@pytest.fixture(scope="session")
def services(lab):
    lab.start_s3()
    lab.start_mlflow()
    lab.wait_for_services()


@pytest.fixture(scope="session")
def on_one_machine(lab):
    """A function that returns the same sweep's result on the laptop alone."""
    import sweeps

    out = lab.root / "alone"
    command = ["explore", "run", lab.laptop / "sweep.yaml", "--out", out, "--cpus", "1"]
    process = lab.start("alone", *command, env=os.environ | {"TEST_SIGNALS": "/nonexistent"})

    def result():
        assert process.wait() == 0, lab.log("alone")
        return sweeps.load(out)

    return result


@pytest.fixture
def hold(lab):
    """While this file exists, each worker waits in its second pack."""
    for signal in lab.signals.iterdir():
        signal.unlink()
    path = lab.signals / "hold"
    path.touch()
    yield path
    path.unlink(missing_ok=True)
