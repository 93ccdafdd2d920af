import os
import re
import subprocess
import sys


def test_the_example_trains_and_gets_its_counts_back(pytestconfig, tmp_path):
    script = pytestconfig.rootpath / "examples" / "stock_rllib.py"
    home = {"HOME": str(tmp_path)}  # RLlib makes a folder in ~/ray_results

    done = subprocess.run(
        [sys.executable, script, "2"], capture_output=True, text=True, env=os.environ | home
    )

    assert done.returncode == 0, done.stderr
    sampled = re.findall(r"^steps +(\d+)", done.stdout, re.MULTILINE)
    assert len(sampled) == 2
    assert f"steps counted at the checkpoint: {sampled[-1]}" in done.stdout
