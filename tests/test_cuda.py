"""A GPU keeps the CPU's promises: float32 values, and runs that repeat and resume bit for bit."""

import pickle

import numpy as np
import pytest
import torch
from gymnasium import spaces

from exploration_modules.bonuses import make_bonus
from exploration_modules.bonuses.samples import SPACES, random_batch
from exploration_modules.rllib.ppo.pack import PPOPack
from exploration_modules.tasks import TaskSpec
from sweeps.store import Folder
from tests.exploration_modules.rllib.ppo.toys import finish, result, run, toy
from tests.sweeps.command import Explore, assert_mlflow_mirrors, read_runs, write_sweep

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

NEURAL = ["rnd", "next-state", "icm", "disagreement", "ride", "noveld", "e3b", "re3", "ngu"]
BONUSES = [*((name, {}) for name in NEURAL), ("simhash", {"features": "autoencoder"})]
INPUTS = {
    "dict": SPACES["dict"],
    "image": (spaces.Box(0, 255, (4, 84, 84), np.uint8), spaces.Discrete(18)),
}
PICTURES = toy("Cue", sees="pixels")


def bonus_and_batches(name, settings, kind, device):
    rng = np.random.default_rng(0)
    batches = [random_batch(*INPUTS[kind], rng, shape=(32, 8), distinct=100) for _ in range(3)]
    return make_bonus(name, *INPUTS[kind], device=device, **settings), batches


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize(("name", "settings"), BONUSES)
def test_a_bonus_pays_what_its_state_pays_on_a_cpu(name, settings, kind):
    """The tolerance is too tight for TensorFloat-32, which cuDNN uses unless told not to."""
    on_gpu, (first, second, _) = bonus_and_batches(name, settings, kind, "cuda")
    on_cpu, _ = bonus_and_batches(name, settings, kind, "cpu")
    on_gpu.observe(first)
    on_cpu.load_state_dict(on_gpu.state_dict())

    paid, expected = on_gpu.score(second), on_cpu.score(second)

    assert np.linalg.norm(paid - expected) < 2e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize(("name", "settings"), BONUSES)
def test_a_bonus_learns_the_same_every_time(name, settings, kind):
    def paid():
        bonus, batches = bonus_and_batches(name, settings, kind, "cuda")
        return [bonus.observe(batch) for batch in batches]

    assert np.array_equal(paid(), paid())


@pytest.mark.parametrize(
    ("task", "agent"),
    [
        (PICTURES, {}),
        (TaskSpec(id="MountainCarContinuous-v0"), {"hidden": [512, 512]}),
        (TaskSpec(id="DeepSea-v0"), {"compile": False}),
        (toy("Cue", sees="grid"), {"compile": False}),
    ],
    ids=["pictures", "wide", "deep-sea", "grid"],
)
def test_a_run_is_the_same_in_any_pack_and_after_a_resume(task, agent):
    ours, other = (run(task, seed, bonus="icm", **agent) for seed in (0, 1))
    pack = PPOPack([other, ours], [None, None], "cuda")
    pack.step()
    state = pickle.loads(pickle.dumps(pack.get_state(1)))
    straight = result(finish(pack), 1)

    assert pack.engine()["device"] == "cuda"
    assert result(finish(PPOPack([ours], [None], "cuda"))) == straight != result(pack, 0)
    assert result(finish(PPOPack([ours], [state], "cuda"))) == straight


@pytest.mark.parametrize(("lr", "learns"), [(1e-3, True), pytest.param(1e-9, False, id="control")])
def test_pictures_are_learned(lr, learns):
    pack = finish(PPOPack([run(PICTURES, steps=800, lr=lr)], [None], "cuda"))
    assert (result(pack)["final_return"] > 0.75) == learns


def test_a_sweep_shares_the_gpu_between_workers(tmp_path):
    methods = {"baseline": {"bonus": "none"}, "rnd": {"bonus": "rnd"}}
    sections = {"agent": {"hidden": [512, 512]}, "resources": {"gpus": 0.5}, "methods": methods}
    out = tmp_path / "out"

    explore = Explore("run", write_sweep(tmp_path / "sweep.json", **sections), "--out", out).wait()

    assert explore.status == 0, explore.output
    assert set(read_runs(out).status) == {"finished"}
    records = map(Folder(out).read_run, read_runs(out).run_id)
    assert {record.provenance["device"] for record in records} == {"cuda"}
    assert_mlflow_mirrors(out)
