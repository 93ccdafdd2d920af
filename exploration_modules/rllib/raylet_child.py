"""Runs one of Ray's agent scripts, and ends it with its raylet: `raylet_child.py SCRIPT ARGS`.

After a kill -9 of the driver, the agents would stay on, trying to report to a Ray that is gone.
"""

import os
import runpy
import sys
import threading
import time
from pathlib import Path


def _end_with_raylet() -> None:
    while os.getppid() == int(os.environ["RAY_RAYLET_PID"]):
        time.sleep(0.5)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_raylet, daemon=True).start()
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).parent)
    runpy.run_path(sys.argv[0], run_name="__main__")
