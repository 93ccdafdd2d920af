"""Runs the dispatcher's workers as Ray Tune trials.

A Tune trial here is a warm worker that trains pack after pack, not one run. Tune snapshots every
trial it has seen, so this keeps its cost tied to the number of workers and not to the sweep's size.
"""

import logging
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray import tune

from sweeps.runner import user_sources
from sweeps.runner.dispatch import Dispatcher
from sweeps.runner.messages import Briefing, Orders
from sweeps.runner.worker import Worker
from sweeps.spec.sections import Resources

_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # which prints even when told to be silent
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # the sweep folder is what resumes, not Tune's snapshot
    "TUNE_MAX_PENDING_TRIALS_PG": "256",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "TUNE_RESULT_BUFFER_LENGTH": "1",
}
_SECONDS_BETWEEN_COUNTS = 2.0


def bundle(resources: Resources) -> dict[str, float]:
    """Return what one worker reserves, in Ray's terms."""
    amounts = {"CPU": resources.cpus, "GPU": resources.gpus, "memory": resources.memory_gb * 2**30}
    return {name: amount for name, amount in amounts.items() if amount}


def capacity(resources: Resources) -> int:
    """Return how many workers fit on the machines that are alive."""
    wanted = bundle(resources).items()
    return sum(
        min(int(node["Resources"].get(name, 0) / amount + 1e-9) for name, amount in wanted)
        for node in ray.nodes()
        if node["Alive"]
    )


class PackTrainer(tune.Trainable):
    def brief(self, briefing: Briefing) -> None:
        """Not `setup`: Tune copies a trial's config into each of its results."""
        user_sources.serve(briefing.home, briefing.sources)
        if Path(briefing.home).is_dir():  # so that relative paths mean what they do beside the file
            os.chdir(briefing.home)
        self._worker = Worker(briefing)
        self._orders = Orders()

    def receive(self, orders: Orders) -> None:
        self._orders = orders

    def step(self) -> dict[str, Any]:
        orders, self._orders = self._orders, Orders()
        report = self._worker.work(orders)
        return {
            "report": report,
            "done": orders.leave,
            "node": ray.get_runtime_context().get_node_id(),
        }


class _Hiring(tune.search.Searcher):
    """Asks Tune for another trial whenever there is work for another worker."""

    def __init__(self, relay: _Relay) -> None:
        super().__init__()
        self._relay = relay

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        if self._relay.dispatcher.finished:
            return tune.search.Searcher.FINISHED
        return {} if self._relay.hire(trial_id) else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Nothing to learn: the search proper is in sweeps.search."""

    def save_to_dir(self, *args: Any, **kwargs: Any) -> None:
        """Nothing to save."""


class _Finish(tune.Stopper):
    def __init__(self, relay: _Relay) -> None:
        self._relay = relay

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._relay.dispatcher.finished

    def __reduce__(self) -> tuple[Any, ...]:
        """Tune pickles its stopper into each snapshot, and must not take the sweep along."""
        return tune.stopper.NoopStopper, ()


class _Relay(tune.Callback):
    """Passes Tune's events to the dispatcher, and its orders to the workers."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        briefing: Briefing,
        resources: Resources,
        most_workers: int | None,
        on_tick: Callable[[], None],
    ) -> None:
        self.dispatcher = dispatcher
        self._briefing = briefing
        self._resources = resources
        self._most_workers = most_workers
        self._on_tick = on_tick
        self._actors: dict[str, Any] = {}
        """By trial id; None until the worker has started."""
        self._nodes: dict[str, str] = {}
        self._count_due = 0.0

    def hire(self, trial_id: str) -> bool:
        wanted = self.dispatcher.workers_wanted()
        if len(self._actors) >= min(wanted, self._most_workers or wanted):
            return False
        self._actors[trial_id] = None
        return True

    def on_step_begin(self, **info: Any) -> None:
        if time.monotonic() >= self._count_due:
            self._count_due = time.monotonic() + _SECONDS_BETWEEN_COUNTS
            fitting = max(1, capacity(self._resources))
            self.dispatcher.capacity = min(fitting, self._most_workers or fitting)
            self.dispatcher.refill()
        for hung in self.dispatcher.tick():
            ray.kill(self._actors[hung])
        self._on_tick()

    def on_trial_start(self, trial: Any, **info: Any) -> None:
        self._actors[trial.trial_id] = trial.temporary_state.ray_actor
        self._actors[trial.trial_id].brief.remote(self._briefing)
        self._send(trial, self.dispatcher.joined(trial.trial_id))

    def on_trial_result(self, trial: Any, result: dict[str, Any], **info: Any) -> None:
        self._nodes[trial.trial_id] = result["node"]
        # Popped, or Tune would keep it and write it into its snapshots.
        orders = self.dispatcher.reported(trial.trial_id, result.pop("report"), result["done"])
        if orders:
            self._send(trial, orders)
        else:
            del self._actors[trial.trial_id], self._nodes[trial.trial_id]

    def on_trial_error(self, trial: Any, **info: Any) -> None:
        self._actors.pop(trial.trial_id, None)
        node = self._nodes.pop(trial.trial_id, None)
        alive = {node["NodeID"] for node in ray.nodes() if node["Alive"]}
        error = trial.get_pickled_error() or trial.get_error()
        self.dispatcher.lost(
            trial.trial_id, _cause(str(error)), with_machine=node is not None and node not in alive
        )

    def _send(self, trial: Any, orders: Orders) -> None:
        # An actor takes one caller's calls in order, so this lands before Tune's next `step`.
        self._actors[trial.trial_id].receive.remote(orders)


def _cause(error: str) -> str:
    """Return Ray's account of a death, under one line that a user can read."""
    if "low on memory" in error or "OutOfMemory" in error:
        return f"out of memory\n{error}"
    return f"crashed or was killed, perhaps for lack of memory\n{error}"


def run_workers(
    dispatcher: Dispatcher,
    briefing: Briefing,
    resources: Resources,
    most_workers: int | None,
    on_tick: Callable[[], None],
) -> None:
    """Train until the dispatcher has finished. Ray must be running."""
    relay = _Relay(dispatcher, briefing, resources, most_workers, on_tick)
    logger = logging.getLogger("ray.tune")
    level = logger.level
    logger.setLevel(logging.CRITICAL)  # it would report as errors the deaths that we handle
    try:
        with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, _TUNE_SETTINGS):
            tune.run(
                PackTrainer,
                name="workers",
                num_samples=-1,
                resources_per_trial=tune.PlacementGroupFactory([bundle(resources)]),
                search_alg=_Hiring(relay),
                stop=_Finish(relay),
                callbacks=[relay],
                storage_path=scratch,
                raise_on_failed_trial=False,
                verbose=0,
            )
    finally:
        logger.setLevel(level)
