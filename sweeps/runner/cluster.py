"""Starts a private local Ray, or joins one that runs and checks that it can train the sweep."""

import gc
import math
import os
import socket
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil
import ray
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply
from ray.experimental.internal_kv import internal_kv_get_gcs_client
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from exploration_modules.rllib.quiet import start_quiet_ray
from sweeps.errors import InputError
from sweeps.runner.requirements import Requirements
from sweeps.runner.tuning import bundle
from sweeps.spec.resolved import Sweep
from sweeps.store import Folder

_OBJECT_STORE_BYTES = 200 * 2**20
"""Only orders and reports pass through Ray, so its default of 30% of memory would be wasted."""
_CONNECT_SECONDS = 5
_INSPECT_SECONDS = 120
_AUTOSCALER_SECONDS = 90
_SUBMIT = "submit the sweep with `explore run --address http://HEAD:8265`"


@contextmanager
def connect(
    address: str | None, sweep: Sweep, folder: Folder, cpus: int | None
) -> Iterator[Requirements | None]:
    """Have Ray running, and leave it as it was found. InputError if it cannot run the sweep.

    Yields what a machine that joins later must meet; None on a private Ray, which none can join.
    """
    ours = not ray.is_initialized()
    private = ours and not address
    try:
        if private:
            threads = {"OMP_NUM_THREADS": str(max(1, int(sweep.resources.cpus)))}
            with patch.dict(os.environ, threads):
                start_quiet_ray(cpus, log_to_driver=False, object_store_memory=_OBJECT_STORE_BYTES)
        elif ours and address:
            _attach(address)
        wanted = bundle(sweep.resources)
        _require_room(wanted)
        requirements = None
        if address or len(ray.nodes()) > 1 or (not ours and _has_autoscaler()):
            requirements = Requirements.of_driver(folder)
            _inspect_machines(requirements, wanted)
        yield requirements
    finally:
        if ours:
            # Ray exits the process if another thread collects one of its objects as it shuts down.
            gc.collect()
            ray.shutdown()


def _attach(address: str) -> None:
    if "://" in address:
        raise InputError(f"the address must be HEAD:6379 or auto; from elsewhere, {_SUBMIT}")
    if address != "auto":
        try:  # Ray would go on trying for minutes
            head = urlsplit(f"//{address}")
            if not (head.hostname and head.port):
                raise ValueError("it needs a host and a port")
            socket.create_connection((head.hostname, head.port), _CONNECT_SECONDS).close()
        except (OSError, ValueError) as error:
            raise InputError(f"no Ray cluster answers at {address}: {error}") from None
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        raise InputError(
            f"this machine is not a node of a Ray cluster; log in to one, or {_SUBMIT}"
        )
    try:
        ray.init(address=address, log_to_driver=False, logging_level="error")
    except ray.exceptions.AuthenticationError:
        raise InputError(
            f"the Ray cluster at {address} refuses this machine: set RAY_AUTH_TOKEN to its token"
        ) from None
    except (ConnectionError, RuntimeError) as error:  # the latter for another Ray or Python
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None


def _fits(wanted: Mapping[str, float], machine: Mapping[str, float]) -> bool:
    return all(machine.get(name, 0) >= amount for name, amount in wanted.items())


def _require_room(wanted: Mapping[str, float]) -> None:
    machines = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if any(_fits(wanted, machine) for machine in machines):
        return
    if _has_autoscaler() and _autoscaler_will_provide(wanted):
        return
    most = {name: max(machine.get(name, 0) for machine in machines) for name in wanted}
    raise InputError(
        f"no machine has what `resources` asks for one worker, and no autoscaler offers one: "
        f"{_amounts(wanted)}. The most that any has: {_amounts(most)}"
    )


def _has_autoscaler() -> bool:
    from ray.autoscaler.v2.utils import is_autoscaler_v2  # a local sweep need not load it

    return is_autoscaler_v2(fetch_from_server=True)


def _autoscaler_will_provide(wanted: Mapping[str, float]) -> bool:
    """An autoscaler does not publish its kinds of machine, but says what it cannot meet."""
    gcs = internal_kv_get_gcs_client()
    request = ray.util.placement_group([dict(wanted)])

    def is_among(gangs: Iterable[Any]) -> bool:
        return any(request.id.hex() in gang.details for gang in gangs)

    try:
        asked_at, deadline = math.inf, time.monotonic() + _AUTOSCALER_SECONDS
        while time.monotonic() < deadline:
            if request.wait(timeout_seconds=1):
                return True
            status = GetClusterStatusReply.FromString(gcs.get_cluster_status())
            demand, answer = status.cluster_resource_state, status.autoscaling_state
            if answer.last_seen_cluster_resource_state_version > asked_at:
                return not is_among(answer.infeasible_gang_resource_requests)
            if is_among(demand.pending_gang_resource_requests):
                asked_at = min(asked_at, demand.cluster_resource_state_version)
        return False
    finally:
        ray.util.remove_placement_group(request)


def _amounts(resources: Mapping[str, float]) -> str:
    return ", ".join(
        f"{amount / 2**30:.3g} GiB of memory" if name == "memory" else f"{amount:g} {name}"
        for name, amount in resources.items()
    )


def _inspect_machines(requirements: Requirements, wanted: Mapping[str, float]) -> None:
    inspect = ray.remote(num_cpus=0, max_retries=0)(lambda: requirements.unmet())
    asked = {
        inspect.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(): node["NodeManagerAddress"]
        for node in ray.nodes()
        if node["Alive"] and _fits(wanted, node["Resources"])
    }
    if not asked:
        return
    # A machine that is slow or lost is no reason to refuse: each worker checks again as it starts.
    answers, _ = ray.wait(list(asked), num_returns=len(asked), timeout=_INSPECT_SECONDS)
    for answer in answers:
        try:
            problem = ray.get(answer)
        except ray.exceptions.RayTaskError as error:
            cause = str(error).strip().splitlines()[-1]
            problem = f"it cannot load exploration-sweeps: {cause}"
        except ray.exceptions.RayError:
            continue
        if problem:
            raise InputError(f"the machine at {asked[answer]} cannot train: {problem}")
