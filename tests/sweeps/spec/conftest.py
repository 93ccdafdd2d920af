import textwrap

import pytest


@pytest.fixture
def write(tmp_path):
    """Write a file under tmp_path, dedented, and return its path."""

    def write(text, name="sweep.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    return write


@pytest.fixture
def run_ids():
    """Return the id of each method's first run, by method name."""

    def run_ids(sweep):
        return {
            method.name: sweep.run_id(method.setup(sweep.tasks[0], next(method.pairings()), 0))
            for method in sweep.methods
        }

    return run_ids
