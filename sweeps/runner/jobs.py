"""A sweep as a Ray job, which runs on the cluster's head and outlives the machine that sent it."""

import asyncio
import logging
import shlex
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath

from ray.exceptions import AuthenticationError
from ray.job_submission import JobSubmissionClient

from sweeps.errors import InputError, SweepStopped
from sweeps.provenance import COMMIT_VARIABLE, provenance
from sweeps.spec import load_sweep
from sweeps.store.files import require_no_credentials

_PREFIX = "sweep-"
_SECONDS_TO_STOP = 60
"""Between SIGTERM and SIGKILL. Ray's three would cut the checkpoints short."""


@dataclass(frozen=True)
class Submission:
    id: str
    name: str
    folder: str
    state: str
    """pending, running, succeeded, failed or stopped."""
    started: datetime
    exit_status: int | None
    """That of `explore run`, once the job has ended."""


class Jobs:
    """The sweeps submitted to one cluster."""

    def __init__(self, address: str) -> None:
        if not address.startswith(("http://", "https://")) or "@" in address:
            raise InputError("the address must be that of Ray's job server, like http://HEAD:8265")
        self._address = address
        logging.getLogger("ray.dashboard").setLevel(logging.ERROR)
        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
        logging.getLogger("ray._private.runtime_env").setLevel(logging.ERROR)
        with self._asking(InputError):
            self._client = JobSubmissionClient(address)

    def submit(
        self,
        file: Path,
        out: str,
        overrides: Sequence[str] = (),
        *,
        cpus: int | None = None,
        tracking_uri: str | None = None,
        retry_failed: bool = False,
    ) -> str:
        """Send the sweep file and the user's modules that it names, and return the job's id.

        No credential is sent, since Ray shows a job's environment: the cluster needs its own.
        """
        require_no_credentials(out)
        if "://" not in out and not PurePosixPath(out).is_absolute():
            raise InputError(
                "a submitted sweep's --out must be s3:// or a full path on the cluster"
            )
        sweep = load_sweep(file, overrides)
        command = ["python", "-m", "sweeps", "run", f"./{file.name}", f"--out={out}"]
        command += ["--address=auto", *(f"--set={override}" for override in overrides)]
        command += [f"--cpus={cpus}"] if cpus else []
        command += [f"--tracking-uri={tracking_uri}"] if tracking_uri else []
        command += ["--retry-failed"] if retry_failed else []
        variables = {"RAY_JOB_STOP_WAIT_TIME_S": str(_SECONDS_TO_STOP), "PYTHONUNBUFFERED": "1"}
        if commit := provenance(sweep.home).get("commit"):
            variables[COMMIT_VARIABLE] = commit
        with tempfile.TemporaryDirectory() as parcel, self._asking(InputError):
            shutil.copyfile(file, Path(parcel, file.name))
            for name in sweep.sources:
                Path(parcel, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(sweep.home / name, Path(parcel, name))
            return self._client.submit_job(
                entrypoint=f"exec {shlex.join(command)}",
                submission_id=_PREFIX + uuid.uuid4().hex[:8],
                runtime_env={"working_dir": parcel, "env_vars": variables},
                metadata={"sweep": sweep.name, "folder": out},
            )

    def submissions(self) -> list[Submission]:
        """Return the cluster's sweeps, the newest last."""
        with self._asking(SweepStopped):
            jobs = self._client.list_jobs()
        found = [
            Submission(
                id=job.submission_id,
                name=job.metadata["sweep"],
                folder=job.metadata["folder"],
                state=job.status.value.lower(),
                started=datetime.fromtimestamp(job.start_time / 1000),
                exit_status=_exit_status(job.status.value, job.driver_exit_code),
            )
            for job in jobs
            if (job.submission_id or "").startswith(_PREFIX) and "sweep" in (job.metadata or {})
        ]
        return sorted(found, key=lambda submission: submission.started)

    def find(self, job_id: str) -> Submission:
        for submission in self.submissions():
            if submission.id == job_id:
                return submission
        raise InputError(f"the cluster has no sweep {job_id!r}; `explore job status` lists them")

    def logs(self, job_id: str) -> str:
        self.find(job_id)
        with self._asking(SweepStopped):
            return self._client.get_job_logs(job_id)

    def follow(self, job_id: str, write: Callable[[str], object]) -> int:
        """Pass on the job's output until it ends, and return its exit status."""

        async def relay() -> None:
            async for text in self._client.tail_job_logs(job_id):
                write(text)

        self.find(job_id)
        with self._asking(SweepStopped):
            asyncio.run(relay())
        status = self.find(job_id).exit_status
        if status is None:
            raise SweepStopped(f"lost touch with {job_id}, which goes on; see `explore job status`")
        return status

    def stop(self, job_id: str) -> None:
        """Have the sweep checkpoint and end. Submitting it again continues it."""
        self.find(job_id)
        with self._asking(SweepStopped):
            self._client.stop_job(job_id)

    @contextmanager
    def _asking(self, failure: type[Exception]) -> Iterator[None]:
        try:
            yield
        except AuthenticationError:
            raise InputError(
                f"the Ray cluster at {self._address} refuses: set RAY_AUTH_TOKEN to its token"
            ) from None
        except (OSError, RuntimeError) as error:
            raise failure(f"cannot use Ray's job server at {self._address}: {error}") from None


def _exit_status(state: str, code: int | None) -> int | None:
    if state in ("PENDING", "RUNNING"):
        return None
    return 0 if state == "SUCCEEDED" else 2 if code == 2 else 1
