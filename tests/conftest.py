import os

# No test may start a Ray with its defaults, which listens on the LAN and probes cloud metadata.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
os.environ["TUNE_DISABLE_AUTO_INIT"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Tests run side by side, one to a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
