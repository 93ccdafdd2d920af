"""Machines on a private network, each with its own processes, address, name and disk.

The test's own namespace is the switch, the laptop and the host of the shared services.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import requests

CLUSTER_FILES = Path(__file__).parents[2] / "cluster"
SERVICES = "10.77.0.1"
MLFLOW = f"http://{SERVICES}:5000"
SECRETS = (
    "RAY_AUTH_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "MLFLOW_TRACKING_PASSWORD",
)
_numbers = count(2)


def shell(command):
    subprocess.run(["sh", "-ec", command], check=True)


def until(condition, what, seconds=600):
    """Return the condition's first true value. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if value := condition():
                return value
        time.sleep(0.3)
    raise TimeoutError(what)


def listening(host, port):
    socket.create_connection((host, port), 2).close()
    return True


class Lab:
    def __init__(self, root):
        self.root = root
        self.disk, self.laptop, self.signals, self.logs = places = [
            root / name for name in ("disk", "laptop", "signals", "logs")
        ]
        home = root / "home"
        for place in (*places, home):
            place.mkdir()
        shutil.copytree(Path(__file__).with_name("sweep"), self.laptop, dirs_exist_ok=True)
        # With this file Ray does not ask cloud metadata addresses where it runs.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(
            {name: secrets.token_hex(16) for name in SECRETS},
            HOME=str(home),
            TEST_SIGNALS=str(self.signals),
            OMP_NUM_THREADS="1",
            RAY_AUTH_MODE="token",
            RAY_worker_register_timeout_seconds="600",
            RAY_worker_niceness="0",  # all these machines share the same cores
            RAY_USAGE_STATS_ENABLED="0",
            RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:1",
            AWS_ACCESS_KEY_ID="sweeps",
            AWS_DEFAULT_REGION="us-east-1",
            AWS_ENDPOINT_URL=f"http://{SERVICES}:8333",
            AWS_EC2_METADATA_DISABLED="true",
            MLFLOW_TRACKING_USERNAME="admin",
            MLFLOW_DISABLE_TELEMETRY="true",
        )
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            del os.environ[name]
        shell(
            "ip link set lo up; ip link add name switch type bridge;"
            f"ip address add {SERVICES}/24 dev switch; ip link set switch up"
        )

    def start(self, name, *command, **options):
        with (self.logs / f"{name}.log").open("a") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, cwd=self.root, **options)

    def log(self, name):
        return (self.logs / f"{name}.log").read_text()

    def explore(self, *arguments, **variables):
        """Run a command on the laptop."""
        return run(["explore", *arguments], cwd=self.laptop, env=os.environ | variables)

    def start_s3(self):
        key = {"accessKey": "sweeps", "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"]}
        user = {
            "name": "sweeps",
            "credentials": [key],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (self.root / "s3.json").write_text(json.dumps({"identities": [user]}))
        (self.root / "s3").mkdir()
        self.start(
            "s3",
            *f"weed server -dir=s3 -ip={SERVICES} -s3 -s3.config=s3.json -volume.max=50".split(),
            *("-master.volumeSizeLimitMB=64", "-master.telemetry=false"),
            f"-s3.localSocket={self.root}/s3.sock",
            f"-filer.localSocket={self.root}/filer.sock",
        )

    def start_mlflow(self):
        data, password = self.root / "postgres", secrets.token_hex(16)
        data.mkdir()
        shutil.chown(data, "postgres")
        (self.root / "password").write_text(password)
        initdb = f"initdb --no-sync -U mlflow -A scram-sha-256 --pwfile=password {data}"
        assert self.start("postgres", *initdb.split(), user="postgres").wait() == 0
        self.start("postgres", "postgres", "-D", data, "-k", "", user="postgres")
        self.postgres = os.environ | {"PGHOST": "127.0.0.1", "PGPASSWORD": password}
        create = ["createdb", "-U", "mlflow", "mlflow"]
        until(lambda: run(create, env=self.postgres).returncode == 0, "PostgreSQL")
        settings = {
            "MLFLOW_AUTH_ADMIN_PASSWORD": os.environ["MLFLOW_TRACKING_PASSWORD"],
            "MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex(16),
            "MLFLOW_ARTIFACTS_DESTINATION": "s3://lab/mlflow",
            "TMPDIR": str(self.root),
        }
        start = [CLUSTER_FILES / "mlflow/start", "--host", SERVICES, "--workers", "1"]
        self._mlflow = self.start("mlflow", *start, env=self.postgres | settings)

    def wait_for_services(self):
        from pyarrow import fs

        def bucket():
            s3 = fs.FileSystem.from_uri("s3://lab?allow_bucket_creation=true")[0]
            s3.create_dir("lab")
            with s3.open_output_stream("lab/ready") as stream:
                return stream.write(b"yes")

        def healthy():
            assert self._mlflow.poll() is None, self.log("mlflow")
            return requests.get(f"{MLFLOW}/health").ok

        until(lambda: listening(SERVICES, 8333) and bucket(), "the S3 server")
        until(healthy, "MLflow")


def run(command, **options):
    """Return the finished process, with both its streams in `stdout`."""
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900, **options
    )


class Machine:
    """It sees `lab.disk` as a disk of its own, and nothing of the laptop's files."""

    def __init__(self, lab, kind, unmounted=None, **variables):
        number = next(_numbers)
        self.name, self.ip, self._lab = f"{kind}{number}", f"10.77.0.{number}", lab
        self.variables = os.environ | {"TMPDIR": str(lab.disk)} | variables
        ready = lab.root / f"{self.name}.ready"
        hosts = lab.root / f"{self.name}.hosts"
        hosts.write_text(f"127.0.0.1 localhost\n{self.ip} {self.name}\n")
        boot = (
            f"hostname {self.name}; mount --bind {hosts} /etc/hosts;"
            + "".join(f"mount -t tmpfs own {p};" for p in (lab.disk, lab.laptop, unmounted) if p)
            + f"touch {ready}; sleep infinity & wait"
        )
        unshare = "unshare --net --mount --uts --pid --fork --mount-proc --kill-child"
        self._process = lab.start(self.name, *unshare.split(), "sh", "-ec", boot)
        until(ready.exists, self.name)
        pid = self._process.pid
        self._enter = ["nsenter", f"-t{pid}", "-n", "-m", "-u", f"--wdns={lab.disk}"]
        self._enter += [f"--pid=/proc/{pid}/ns/pid_for_children"]
        shell(
            f"ip link add name {self.name} type veth peer name eth0 netns {pid};"
            f"ip link set {self.name} master switch up"
        )
        network = f"ip link set lo up; ip address add {self.ip}/24 dev eth0; ip link set eth0 up"
        self.run("sh", "-ec", network).check_returncode()

    def run(self, *command, **variables):
        return run([*self._enter, *command], env=self.variables | variables)

    def start(self, *command, log=None):
        return self._lab.start(log or self.name, *self._enter, *command, env=self.variables)

    def start_ray(self, *options):
        common = "--block --disable-usage-stats --object-store-memory=100000000"
        self._start_ray = "ray", "start", *common.split(), f"--node-ip-address={self.ip}", *options
        self._ray = self.start(*self._start_ray)
        return self

    def wait_for_ray(self):
        def started():
            if self._ray.poll() is not None:  # on busy cores Ray misses a fixed limit of its own
                self._ray = self.start(*self._start_ray)
            return "Ray runtime started" in self._lab.log(self.name)

        until(started, f"Ray on {self.name}")
        return self

    def waits_mid_sweep(self):
        return (self._lab.signals / self.name).exists()

    def kill(self, *, silently=False):
        """Without its cable, a machine does not even close its connections."""
        if silently:
            shell(f"ip link set {self.name} down")
        self._process.kill()
        self._process.wait()


class Cluster:
    def __init__(self, lab, *, job_server):
        self._lab = lab
        self.head = Machine(lab, "head")
        self.address, self.jobs = f"{self.head.ip}:6379", f"http://{self.head.ip}:8265"
        self.machines = [self.head]
        server = f"--include-dashboard={job_server}", f"--dashboard-host={self.head.ip}"
        self.head.start_ray("--head", "--num-cpus=0", *server).wait_for_ray()

    def add_worker(self, **variables):
        self.machines.append(Machine(self._lab, "worker", **variables))
        return self.machines[-1].start_ray(f"--address={self.address}", "--num-cpus=1")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for machine in self.machines:
            machine.kill()
