import pickle
import subprocess
import sys

import numpy as np
import pytest
from gymnasium import spaces

from exploration_modules import Bonus, make_bonus
from exploration_modules.bonuses import BONUSES, bonus_class, bonus_name, check_infos
from tests.exploration_modules.bonuses.walks import ACTIONS, STATES, arriving, column, unscaled


class Unfinished(Bonus):
    pass


def of_visits(visits, power=2):
    return visits**-power


def of_both(visits, total):
    return total / visits


def of_one_number(visits):
    return 1 if visits < 2 else 0


def constant(visits):
    return 1.0


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("simhsah", {}, "did you mean 'simhash'"),
        ("count", {"scael": 1}, "did you mean 'scale'"),
        ("count", {"function": "ubc"}, "did you mean 'ucb'"),
        ("count", {"scale": -1}, "scale: .* greater than or equal to 0, not -1"),
        ("count", {"scale": np.nan}, "scale: .* finite"),
        ("count", {"gate": "first"}, "gate: .*'first-visit'"),
        ("count", {"info": "x", "inputs": "state-action"}, "needs inputs: state"),
        ("count", {"function": f"{__name__}:of_one_number"}, "must take a numpy array"),
        ("count", {"function": f"{__name__}:constant"}, "a finite number per count"),
        ("pseudo-count", {"density": "cts"}, "one image"),
        ("count+rnd+icm", {}, "more than two"),
        ("none+rnd", {}, "cannot be combined"),
        ("collections:Counter", {}, "must be a subclass"),
        (f"{__name__}:Unfinished", {}, "must define reward"),
    ],
)
def test_mistakes_are_named(name, settings, message):
    with pytest.raises(ValueError, match=message):
        make_bonus(name, STATES, ACTIONS, **settings)


@pytest.mark.parametrize("name", [name for name in BONUSES if name != "none"])
def test_text_observations_are_refused_with_the_reason(name):
    kind = bonus_class(name)
    with pytest.raises(ValueError, match="Text spaces are not supported"):
        kind.check(kind.Settings(), spaces.Dict(mission=spaces.Text(9)), ACTIONS)


@pytest.mark.parametrize("name", [name for name in BONUSES if name != "none"])
def test_a_huge_discrete_space_is_counted_or_refused_at_once(name):
    huge = spaces.Discrete(10**12)
    if name in ("count", "pseudo-count"):
        assert unscaled(name, huge).observe(arriving([[10**11]])).item() == 1
    else:
        kind = bonus_class(name)
        with pytest.raises(ValueError, match="one-hot inputs"):
            kind.check(kind.Settings(), huge, ACTIONS)


def test_names_are_forgiving():
    assert bonus_name("Pseudo_Count * RND") == "pseudo-count*rnd"


def test_infos_that_the_task_lacks_are_refused():
    settings = bonus_class("rnd+count").Settings(second_info="agentpos")
    check_infos(settings, ["agentpos"])
    with pytest.raises(ValueError, match=r"second_info: .* did you mean 'agent_pos'"):
        check_infos(settings, ["agent_pos"])


@pytest.mark.parametrize(
    ("function", "paid"), [("of_visits", [1, 1, 1 / 4]), ("of_both", [1, 2, 1.5])]
)
def test_a_users_function_gets_the_counts_that_it_asks_for(function, paid):
    bonus = unscaled("count", function=f"{__name__}:{function}")
    assert bonus.observe(arriving(column([3, 4, 3]))).ravel().tolist() == paid


def test_a_batch_of_mismatched_arrays_is_refused():
    with pytest.raises(ValueError, match=r"\[time, envs\]"):
        unscaled("count").observe(arriving(np.zeros((4, 2), int), np.zeros((2, 4))))


def test_another_bonuss_state_is_refused():
    with pytest.raises(ValueError, match="state of Count version 1 into SimHash"):
        unscaled("simhash").load_state_dict(unscaled("count").state_dict())


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("count", "bins", 5),
        ("simhash", "bits", 8),
        ("rnd", "lr", 0.5),
        ("count+rnd", "first_bins", 5),
    ],
)
def test_a_state_saved_with_other_settings_is_refused_and_changes_nothing(name, setting, value):
    saved, bonus = (make_bonus(name, STATES, ACTIONS, **own) for own in ({setting: value}, {}))
    batch = arriving(column([1, 2, 1]))
    saved.observe(batch)
    before = bonus.score(batch)

    with pytest.raises(ValueError, match=f"saved with {setting}={value} into a bonus with"):
        bonus.load_state_dict(saved.state_dict())

    assert np.array_equal(bonus.score(batch), before)


def test_counts_carry_over_to_another_scale_and_function():
    saved = unscaled("count")
    saved.observe(arriving(column([1, 1, 1])))
    bonus = make_bonus("count", STATES, ACTIONS, scale=2, function="beb")

    bonus.load_state_dict(saved.state_dict())

    assert bonus.score(arriving(column([1]))).item() == 2 / 4


@pytest.mark.parametrize("name", [*BONUSES, "count+rnd"])
def test_saved_state_is_plain_data_and_scoring_leaves_it_alone(name):
    bonus = make_bonus(name, STATES, ACTIONS)
    bonus.observe(arriving(column([1, 2, 1])))
    state = bonus.state_dict()
    bonus.score(arriving(column([5, 6, 1]), column([0, 1, 0])))
    np.testing.assert_equal(bonus.state_dict(), state)
    assert b"exploration_modules" not in pickle.dumps(state)
    assert b"torch" not in pickle.dumps(state)


def test_checking_any_bonus_and_counting_need_no_torch():
    script = """
import sys
from exploration_modules.bonuses import BONUSES, bonus_class, make_bonus
from exploration_modules.bonuses.samples import SPACES
for kind in map(bonus_class, [*BONUSES, "count*rnd"]):
    kind.check(kind.Settings(), *SPACES["image"])
for name in "count", "simhash", "pseudo-count":
    make_bonus(name, *SPACES["image"]).state_dict()
assert not {"torch", "ray"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
