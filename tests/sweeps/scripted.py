"""An agent whose results are known in advance, and a sweep loop that needs no Ray."""

import zlib
from collections import Counter
from typing import ClassVar

import numpy as np

from exploration_modules.recorder import Recorder
from exploration_modules.tasks import describe
from exploration_modules.training import AgentSettings, Member, Pack
from sweeps.records import Manifest
from sweeps.result import SweepResult
from sweeps.runner.dispatch import Dispatcher
from sweeps.runner.messages import Briefing
from sweeps.runner.worker import Worker
from sweeps.search import Campaign
from sweeps.spec import load_sweep
from sweeps.store import Folder

STEPS_PER_ITERATION = 50
steps_taken = Counter()
"""By (quality, seed), over all packs."""


class ScriptedSettings(AgentSettings):
    pack: ClassVar[str] = f"{__name__}:ScriptedPack"

    quality: float = 0.0
    """The mean return is 1 at quality 1, and falls off on both sides."""
    noise: float = 0.0
    rewarded_from: int = 0
    rewarded_until: int = 10**9
    raises_on_seed: int = -1
    nan_on_seed: int = -1

    def shape(self):
        return ()

    def pack_limit(self, task):
        return 8


class ScriptedPack(Pack):
    def __init__(self, runs, states, device):
        self.runs = runs
        self.members = [Member(Recorder(run.steps, 1, describe(run.task))) for run in runs]
        for member, state in zip(self.members, states, strict=True):
            if state:
                member.recorder.load_state_dict(state)

    def step(self):
        for run, member in zip(self.runs, self.members, strict=True):
            if not member.training:
                continue
            agent = ScriptedSettings(**run.agent)
            if member.recorder.steps and run.seed == agent.raises_on_seed:
                raise RuntimeError("the scripted failure")
            if run.seed == agent.nan_on_seed:
                member.error = "the loss is NaN"
                continue
            luck = np.random.default_rng([run.seed, zlib.crc32(repr(agent).encode())]).normal()
            reward = max(0.0, 1 - abs(agent.quality - 1)) + agent.noise * luck
            reward *= agent.rewarded_from <= member.recorder.steps < agent.rewarded_until
            every = np.ones((STEPS_PER_ITERATION, 1), bool)
            states = np.zeros((STEPS_PER_ITERATION, 1, 2), np.float32)
            member.recorder.record(every * reward, every, every, states, {})
            steps_taken[agent.quality, run.seed] += STEPS_PER_ITERATION

    def get_state(self, index):
        return self.members[index].recorder.state_dict()

    def evaluate(self, index, episodes, greedy):
        return -self.runs[index].agent["quality"]


def sweep_of(agent=None, **sections):
    return {
        "name": "scripted",
        "tasks": ["SparseMountainCar-v0"],
        "steps": 1000,
        "seeds": 3,
        "methods": {"m": {"bonus": "none", "agent": {"algorithm": "scripted", **(agent or {})}}},
        "confirm": {"seeds": 0},
    } | sections


class Bench:
    """The driver and its workers in one process, one iteration a turn."""

    def __init__(self, spec, out, workers=2, retry_failed=False):
        self.folder = Folder(out)
        earlier = self.folder.read_manifest()
        self.sweep = load_sweep(spec, defaults=earlier and earlier.defaults)
        self.folder.write_manifest(
            Manifest(
                sweep_id="id",
                sweep=self.sweep.to_json(),
                defaults=self.sweep.defaults,
                planned_runs=self.sweep.planned_runs(),
            )
        )
        self.campaign = Campaign(self.sweep, self.folder, retry_failed=retry_failed)
        self.dispatcher = Dispatcher(self.campaign, self.folder, self.sweep.limits.hang_seconds)
        self.dispatcher.capacity = workers
        self.workers = {}
        self._hired = 0

    def turn(self):
        while len(self.workers) < self.dispatcher.capacity and not self.dispatcher.stop_reason:
            self._hired += 1
            briefing = Briefing(self.folder, "", {}, "cpu", self.sweep.evaluate, 60)
            name = f"worker {self._hired}"
            self.workers[name] = Worker(briefing), self.dispatcher.joined(name)
        for name, (worker, orders) in list(self.workers.items()):
            orders.seconds = 0
            orders = self.dispatcher.reported(name, worker.work(orders), orders.leave)
            self.workers[name] = worker, orders
            if orders is None:
                del self.workers[name]

    def kill(self, name, **how):
        del self.workers[name]
        self.dispatcher.lost(name, "killed", **how)

    def finish(self):
        for _ in range(100_000):
            self.turn()
            if self.dispatcher.finished:
                return SweepResult(self.folder)
        raise AssertionError("the sweep never ends")


def run(spec, out, **options):
    return Bench(spec, out, **options).finish()
