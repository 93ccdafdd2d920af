"""A run's result is its own: the same in any pack, and after any interruption."""

import pickle

import numpy as np
import pytest

from exploration_modules.tasks import TaskSpec
from tests.exploration_modules.rllib.ppo.toys import (
    CAR,
    HERE,
    Constant,
    finish,
    result,
    run,
    start,
    toy,
)

POLE = TaskSpec(id="CartPole-v1")
GRID = TaskSpec(id="MiniGrid-DoorKey-5x5-v0")
CONTINUOUS = TaskSpec(id="MountainCarContinuous-v0", kwargs={"max_episode_steps": 30})


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("task", [CAR, POLE, GRID, CONTINUOUS], ids=lambda task: task.id)
def test_a_seed_gives_the_same_result_whichever_runs_share_its_pack(task, compiled):
    ours = run(task, seed=1, bonus="simhash", compile=compiled)
    others = [
        run(task, seed=2, compile=compiled, lr=0.01, normalise_observations="all", epochs=1),
        run(task, seed=1, bonus="count", compile=compiled, gamma=0.5, minibatch=7, steps=100),
        run(task, seed=3, bonus="simhash", compile=compiled, normalise_observations="none"),
    ]
    alone = result(finish(start(ours)))
    crowd = finish(start(*others[:2], ours, others[2]))

    assert result(crowd, 2) == alone
    assert result(crowd, 3) == result(finish(start(others[2]))) != alone
    assert result(finish(start(ours, others[0]))) == alone


@pytest.mark.parametrize("task", [POLE, GRID], ids=lambda task: task.id)
def test_scale_0_learns_exactly_as_no_bonus_does(task):
    pack = finish(start(run(task), *(run(task, bonus="count", scale=scale) for scale in (0, 0.1))))
    none, zero, paying = (pack.policy(index)["weights"] for index in range(3))
    assert np.array_equal(none, zero)
    assert not np.array_equal(none, paying)


@pytest.mark.parametrize(
    ("task", "bonus", "agent"),
    [
        *((CAR, bonus, {}) for bonus in ("count", "simhash", "pseudo-count", "rnd")),
        (POLE, "simhash", {"anneal_lr": True}),
        (CONTINUOUS, "count", {"compile": False}),
    ],
)
@pytest.mark.parametrize("after", [0, 3])
def test_a_resumed_run_equals_an_uninterrupted_one(task, bonus, agent, after):
    ours, other = (run(task, seed, bonus=bonus, **agent) for seed in (0, 1))
    first = start(other, ours)
    for _ in range(after):
        first.step()
    state = first.get_state(1)
    finish(first)  # the state must share nothing with the pack that goes on

    resumed = finish(
        start(ours, other, other, states=[pickle.loads(pickle.dumps(state)), None, None])
    )

    assert result(resumed) == result(first, 1)
    assert result(resumed)["restarts"] == 0


def test_a_stopped_run_stands_still_while_its_pack_goes_on():
    ours, whole = run(POLE), result(finish(start(run(POLE))))
    pack = start(ours, run(POLE, seed=1))
    pack.step()
    pack.members[0].stopped = True
    finish(pack)

    assert pack.members[0].recorder.steps <= 75
    assert result(finish(start(ours, states=[pack.get_state(0)]))) == whole
    pack.members[0].stopped = False
    assert result(finish(pack)) == whole


def test_a_task_that_cannot_be_saved_resumes_with_new_episodes():
    ours = run(TaskSpec(id="MiniGrid-DoorKey-8x8-v0"), bonus=f"{HERE}:Constant")
    Constant.shown.clear()
    first = start(ours)
    first.step()
    state = first.get_state(0)

    resumed = start(ours, states=[state])

    assert np.array_equal(resumed.policy(0)["weights"], first.policy(0)["weights"])
    assert state["bonus"]["state"]["_open_episodes"]
    assert not resumed.get_state(0)["bonus"]["state"]["_open_episodes"]
    outcome = result(finish(resumed))
    assert (outcome["restarts"], outcome["steps"]) == (1, 500)
    assert not np.array_equal(*(batch.observations[0] for batch in Constant.shown[:2]))
    assert result(finish(start(run(ours.task, 5), ours, states=[None, state])), 1) == outcome


@pytest.mark.parametrize(
    ("doomed", "cause"),
    [
        ({"bonus": f"{HERE}:Faulty"}, "KeyError: 'second batch'"),
        ({"bonus": f"{HERE}:Constant", "scale": 1e30}, "gradient is not finite"),
        ({"lr": 1e30}, "gradient is not finite"),
    ],
)
@pytest.mark.parametrize("task", [POLE, CONTINUOUS], ids=lambda task: task.id)
def test_one_run_fails_alone(task, doomed, cause):
    pack = finish(start(run(task, **doomed), run(task)))
    assert cause in pack.members[0].error
    assert result(pack, 1) == result(finish(start(run(task))))


def test_the_bonus_sees_raw_steps_with_filler_and_overrun_masked():
    Constant.shown.clear()
    pack = finish(start(run(POLE, steps=333, bonus=f"{HERE}:Constant", scale=2)))
    joined = {
        name: np.concatenate([getattr(batch, name) for batch in Constant.shown])
        for name in ("observations", "next_observations", "dones", "valid")
    }
    before, after, valid = joined["observations"], joined["next_observations"], joined["valid"]

    assert valid.sum() == pack.members[0].recorder.steps == 333
    assert joined["dones"].any()
    assert not valid[1:][joined["dones"][:-1]].any()
    # The cart moves by its velocity times 0.02 s, in the task's own units, on real steps only.
    obeys_physics = np.isclose(after[..., 0] - before[..., 0], 0.02 * before[..., 1], atol=1e-6)
    assert obeys_physics[valid].all()
    assert not obeys_physics[1:][joined["dones"][:-1]].any()
    assert set(result(pack)["curves"]["bonus"]) == {2}


def test_only_real_steps_within_the_budget_are_learned_from(monkeypatch):
    pack = start(run(toy("Steady"), steps=100))
    networks, learned = pack.algorithm.policies.networks, []
    monkeypatch.setattr(networks, "train", lambda _, update: learned.append(update) or True)

    finish(pack)

    # Every fifth step of the 25 is filler, so a whole rollout of 3 envs has 60 real ones.
    assert [len(update.rows) for update in learned] == [60, 40]
    for update in learned:
        assert (update.rows // 3 % 5 != 4).all()
        assert np.array_equal(np.bincount(update.order), [2] * len(update.rows))
        assert np.diff(update.bounds).max() <= 32


def test_evaluation_is_repeatable_and_leaves_training_alone():
    pack = start(run(POLE))
    pack.step()
    returns = [pack.evaluate(0, 70, greedy=False) for _ in range(2)]
    assert returns[0] == returns[1]
    assert result(finish(pack)) == result(finish(start(run(POLE))))
    assert start(run(toy("Steady", reward=0.5))).evaluate(0, 70, greedy=True) == 4 * 0.5


def test_time_and_the_bonus_s_diagnostics_are_recorded():
    recorder = finish(start(run(bonus="count"))).members[0].recorder
    assert recorder.train_seconds > 0
    assert recorder.diagnostics["cells"] > 1


def test_runs_of_different_shapes_are_refused():
    with pytest.raises(ValueError, match="same task and shape"):
        start(run(), run(hidden=(8,)))
