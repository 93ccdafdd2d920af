"""RLlib's algorithms as agents of a sweep."""

import pickle
from dataclasses import replace

import pytest
import torch
from ray.tune.trainable import trainable

from exploration_modules.agents import settings_class
from exploration_modules.rllib.stock.pack import StockPack
from exploration_modules.tasks import TaskSpec, describe
from exploration_modules.training import RunSetup

SMALL = {"num_envs": 3, "minibatch": 8, "hidden": [8]}
REPLAY = SMALL | {"rollout": 8, "updates": 4, "warmup": 20}
RUNS = {
    name: RunSetup(TaskSpec(**task), 0, 280, name, agent, "count", {"scale": 1.0})
    for name, task, agent in [
        ("rllib-ppo", {"id": "DeepSea-v0"}, SMALL | {"rollout": 32, "epochs": 1}),
        ("rllib-dqn", {"id": "DeepSea-v0"}, REPLAY | {"target_every": 60}),
        ("rllib-sac", {"id": "MountainCarContinuous-v0"}, REPLAY),
    ]
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def finish(pack, between=lambda: None):
    """Train to the end; return the outcome, less its timing, and the weights."""
    while pack.members[0].training:
        pack.step()
        between()
    assert pack.members[0].error is None
    outcome = replace(pack.members[0].recorder.outcome(), train_seconds=0)
    weights = pack.weights().tolist()
    pack.close()
    return outcome, weights


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("name", RUNS)
def test_a_resumed_run_ends_as_an_uninterrupted_one_despite_evaluations(name, device):
    straight = finish(StockPack([RUNS[name]], [None], device))
    interrupted = StockPack([RUNS[name]], [None], device)
    interrupted.step()
    state = pickle.loads(pickle.dumps(interrupted.get_state(0)))
    interrupted.close()
    resumed = StockPack([RUNS[name]], [state], device)
    assert resumed.engine()["streams"] == "summed"

    assert finish(resumed, lambda: resumed.evaluate(0, 2, greedy=False)) == straight
    assert (straight[0].steps, straight[0].restarts) == (280, 0)


def test_another_seed_gives_another_run():
    run = RUNS["rllib-dqn"]
    outcomes = [finish(StockPack([replace(run, seed=seed)], [None], "cpu"))[0] for seed in (0, 1)]
    assert outcomes[0].visits != outcomes[1].visits


def test_the_recorder_gets_each_steps_bonus_and_a_return_without_it():
    """Within a DeepSea episode a step's count of the end state is 1, as is every other."""
    run = replace(RUNS["rllib-ppo"], bonus_settings={"scale": 5.0, "memory": "episodic"})

    outcome, _ = finish(StockPack([run], [None], "cpu"))

    assert set(outcome.curves["bonus"]) == {5.0}
    assert -0.01 <= outcome.final_return <= 0.99


def test_a_task_that_cannot_be_saved_resumes_with_new_episodes_and_leaves_no_folders(
    monkeypatch, tmp_path
):
    monkeypatch.setattr(trainable, "DEFAULT_STORAGE_PATH", str(tmp_path))
    run = replace(
        RUNS["rllib-ppo"],
        task=TaskSpec(id="MiniGrid-DoorKey-5x5-v0"),
        bonus_settings={"info": "agent_pos"},
    )
    pack = StockPack([run], [None], "cpu")
    pack.step()
    state = pack.get_state(0)
    assert 0 <= pack.evaluate(0, 2, greedy=True) <= 1
    pack.close()

    outcome, _ = finish(StockPack([run], [state], "cpu"))

    assert (outcome.steps, outcome.restarts) == (280, 1)
    assert outcome.diagnostics["cells"] <= 9
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rllib-ppo", "rllib-dqn"])
def test_pictures_go_through_convolutions(name):
    agent = dict(RUNS[name].agent) | ({"buffer": 1000} if name == "rllib-dqn" else {})
    run = RunSetup(TaskSpec(id="Freeway-v5"), 0, 100, name, agent, "simhash")

    outcome, weights = finish(StockPack([run], [None], "cpu"))

    assert outcome.steps == 100
    assert len(weights) > 70_000  # the three convolutions alone


@needs_gpu
def test_convolutions_on_a_gpu_learn_the_same_every_time():
    run = replace(RUNS["rllib-ppo"], task=TaskSpec(id="Freeway-v5"), steps=200, bonus="simhash")
    assert finish(StockPack([run], [None], "cuda")) == finish(StockPack([run], [None], "cuda"))


@pytest.mark.parametrize(
    ("name", "task", "agent", "reason"),
    [
        ("rllib-dqn", "MountainCarContinuous-v0", {}, "needs Discrete actions"),
        ("rllib-sac", "DeepSea-v0", {}, "needs bounded 1-D Box actions"),
        ("rllib-dqn", "Freeway-v5", {}, "set buffer to"),
        ("rllib-dqn", "DeepSea-v0", {"n_step": 5}, "exceeds rollout"),
        ("rllib-ppo", "DeepSea-v0", {"minibatch": 5000}, "exceeds num_envs"),
    ],
)
def test_settings_that_cannot_train_are_refused(name, task, agent, reason):
    with pytest.raises(ValueError, match=reason):
        settings_class(name)(**agent).check(describe(TaskSpec(id=task)), "none")
