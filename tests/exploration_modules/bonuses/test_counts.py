import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from exploration_modules import Transitions, make_bonus
from exploration_modules.bonuses.tables import CountTable, hash_rows, mix
from tests.exploration_modules.bonuses.walks import ACTIONS, PLANE, arriving, column, unscaled

FORMULAS = {
    "mbie-eb": lambda k, n: 1 / math.sqrt(k),
    "beb": lambda k, n: 1 / k,
    "ucb": lambda k, n: math.sqrt(2 * math.log(n) / k),
}


def random_batches(seed, count=4, states=6, shape=(9, 3)):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        yield arriving(
            rng.integers(states, size=shape),
            rng.random(shape) < 0.15,
            valid=rng.random(shape) < 0.8,
            env_ids=rng.permutation(shape[1] + 1)[1:],
        )


def counted_one_by_one(batches, formula, episodic):
    tables = {}
    for batch in batches:
        paid = np.zeros(batch.dones.shape)
        for time, env in np.argwhere(batch.valid):
            name = batch.env_ids[env] if episodic else "all"
            table = tables.setdefault(name, Counter())
            table[batch.next_observations[time, env]] += 1
            paid[time, env] = formula(table[batch.next_observations[time, env]], table.total())
            if episodic and batch.dones[time, env]:
                del tables[name]
        yield paid


@pytest.mark.parametrize("function", FORMULAS)
@pytest.mark.parametrize(
    ("name", "memory"),
    [("count", "lifelong"), ("count", "episodic"), ("simhash", "episodic"), ("pseudo-count", None)],
)
@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 999))
def test_the_kth_visit_is_paid_the_function_of_k(name, memory, function, seed):
    bonus = unscaled(name, function=function, scale=0.5, **({"memory": memory} if memory else {}))
    batches = list(random_batches(seed))
    expected = counted_one_by_one(batches, FORMULAS[function], memory == "episodic")
    for batch, paid in zip(batches, expected, strict=True):
        np.testing.assert_allclose(bonus.score(batch), 0.5 * paid, rtol=1e-9)
        np.testing.assert_allclose(bonus.observe(batch), 0.5 * paid, rtol=1e-9)


def test_episodic_counts_stay_exact_and_small_over_many_episodes():
    batches = list(random_batches(0, count=60, states=100, shape=(100, 8)))
    bonus = unscaled("count", function="beb", memory="episodic")
    for batch, paid in zip(
        batches, counted_one_by_one(batches, FORMULAS["beb"], True), strict=True
    ):
        np.testing.assert_allclose(bonus.observe(batch), paid)
        assert len(bonus._episodic) < 9000  # of about 37,000 pairs of an episode and a state


def test_ending_episodes_forgets_episodic_counts_only():
    batch = arriving(column([4, 4]))
    for memory, expected in ("episodic", [1, 1 / 2]), ("lifelong", [1 / 3, 1 / 4]):
        bonus = unscaled("count", function="beb", memory=memory)
        bonus.observe(batch)
        bonus.end_episodes()
        assert bonus.observe(batch).ravel().tolist() == expected


def test_named_episodes_are_dropped_when_they_end():
    bonus = unscaled("count", memory="episodic")
    padded = {"dones": [[1, 0], [0, 0]], "valid": np.array([[1, 1], [0, 1]], bool)}
    bonus.observe(arriving([[1, 1], [0, 2]], env_ids=["ended", "open"], **padded))
    assert list(bonus._open_episodes) == ["open"]
    assert bonus.diagnostics() == {"cells": 2, "first_visit_share": 1}


def test_the_table_agrees_with_a_counter_while_it_grows():
    rng, table, oracle = np.random.default_rng(0), CountTable(), Counter()
    for _ in range(12):
        values = rng.integers(60_000, size=8000)
        expected = []
        for value in values.tolist():
            oracle[value] += 1
            expected.append(oracle[value])
        assert table.visit(mix(values), learn=True).tolist() == expected
    assert len(table) == len(oracle) > 1 << 15


def test_keys_that_all_collide_at_the_tables_end_wrap_around():
    table, keys = CountTable(), np.uint64(2**64 - 1) - np.arange(50, dtype=np.uint64)
    table.visit(keys[:30], learn=True)
    assert table.visit(keys, learn=False).tolist() == [2] * 30 + [1] * 20


def test_rows_that_differ_in_two_high_bits_get_distinct_keys():
    first, second = np.triu_indices(147)
    rows = np.zeros((len(first), 147), np.uint8)
    rows[np.arange(len(rows)), first] = rows[np.arange(len(rows)), second] = 128
    assert len(np.unique(hash_rows(rows))) == len(rows)


def test_state_action_counts_are_of_the_state_left():
    left, actions, reached = column([5, 5, 5, 6]), column([0, 1, 0, 0]), column([1, 2, 3, 3])
    bonus = unscaled("count", function="beb", inputs="state-action")
    paid = bonus.observe(Transitions(left, actions, reached, np.zeros((4, 1), bool)))
    assert paid.ravel().tolist() == [1, 1, 1 / 2, 1]


def test_bins_cover_the_box_with_its_edges_and_go_on_beyond_it():
    space = spaces.Box(np.float32([-1.2, -0.07]), np.float32([0.6, 0.07]))
    grid = np.stack(np.meshgrid(*np.linspace(space.low, space.high, 50).T), axis=-1)
    bonus = unscaled("count", space, bins=7)
    bonus.observe(arriving(grid))
    assert bonus.diagnostics()["cells"] == 49
    assert bonus.observe(arriving([[[5.0, 0]], [[9.0, 0]]])).tolist() == [[1], [1]]


def test_unbounded_bins_widen_with_distance():
    bonus = unscaled("count", spaces.Box(-np.inf, np.inf, (1,)), function="beb")
    paid = bonus.observe(arriving(np.reshape([0.05, 0.15, 1e6, 1e6 + 50, -1e30], (5, 1, 1))))
    assert paid.ravel().tolist() == [1, 1, 1, 1 / 2, 1]


def test_a_state_has_one_count_whichever_type_carries_it():
    bonus = unscaled("count", function="beb")
    paid = [bonus.observe(arriving(np.array([[7]], kind))).item() for kind in ("i4", "i8", "f4")]
    assert paid == [1, 1 / 2, 1 / 3]


def test_an_entry_of_infos_can_stand_for_the_state():
    batch = arriving(
        column([1, 2, 3]), infos={"agent_pos": np.array([[[0, 1]], [[1, 0]], [[0, 1]]])}
    )
    bonus = unscaled("count", function="beb", info="agent_pos")
    assert bonus.observe(batch).ravel().tolist() == [1, 1, 1 / 2]
    with pytest.raises(ValueError, match="infos have no 'agent_pos'"):
        bonus.observe(replace(batch, infos=None))


@pytest.mark.parametrize("name", ["count", "simhash", "pseudo-count", "rnd"])
def test_nan_is_an_error_on_a_step_and_ignored_on_filler(name):
    states = np.array([[[0.5, 0]], [[np.nan, 0]]])
    assert unscaled(name, PLANE).observe(arriving(states, valid=column([True, False])))[0] > 0
    with pytest.raises(ValueError, match="NaN"):
        unscaled(name, PLANE).observe(arriving(states))


@pytest.mark.parametrize("angle", [0.1, 0.8, 2.5])
def test_simhash_bits_disagree_at_angle_over_pi(angle):
    bonus = unscaled("simhash", spaces.Box(-1, 1, (30,)), bits=4096, offsets=False)
    pair = np.zeros((2, 30), np.float32)
    pair[0, 3], pair[1, 3], pair[1, 9] = 1, 0.5 * math.cos(angle), 0.5 * math.sin(angle)
    first, second = bonus.codes(pair)
    rate = angle / math.pi
    assert np.mean(first != second) == pytest.approx(
        rate, abs=4 * (rate * (1 - rate) / 4096) ** 0.5
    )


def test_simhash_offsets_cut_a_plane_into_more_than_two_cells_a_bit():
    points = np.random.default_rng(0).uniform(-1, 1, (20_000, 1, 2))
    cells = {}
    for offsets in False, True:
        bonus = unscaled("simhash", PLANE, offsets=offsets)
        bonus.observe(arriving(points))
        cells[offsets] = bonus.diagnostics()["cells"]
    assert cells[False] <= 64 < 200 < cells[True] <= 1 + 32 * 33 / 2


@pytest.mark.parametrize("bits", [5, 70, 256])
def test_simhash_counts_each_distinct_code(bits):
    points = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    bonus = unscaled("simhash", PLANE, bits=bits)
    bonus.observe(arriving(points[:, None]))
    assert bonus.diagnostics()["cells"] == len(np.unique(bonus.codes(points), axis=0))


@pytest.mark.parametrize("shape", [(4, 84, 84), (84, 84, 3)])
def test_simhash_sees_a_sprite_move_and_overlooks_faint_noise(shape):
    frames = np.full((16, 84, 84), 90, np.uint8)
    for place, frame in enumerate(frames):
        frame[40:46, 5 * place : 5 * place + 6] = 250
    axis = shape.index(min(shape)) + 1
    frames = np.repeat(np.expand_dims(frames, axis), min(shape), axis)
    noisy = frames + np.random.default_rng(0).integers(2, size=frames.shape, dtype=np.uint8)
    bonus = make_bonus("simhash", spaces.Box(0, 255, shape, np.uint8), ACTIONS)
    bonus.observe(arriving(frames[:, None]))
    codes = bonus.codes(frames)
    assert bonus.diagnostics()["cells"] >= 14  # of 16: neighbours overlap, and may share a code
    assert np.mean(codes != bonus.codes(noisy)) < np.mean(codes != codes[::-1]) / 5


def test_learned_codes_come_to_rebuild_the_states_and_are_what_is_counted():
    states = np.tile(np.arange(8), 32)
    bonus = unscaled("simhash", spaces.Discrete(8), features="autoencoder", function="beb")
    coder, rng = bonus._autoencoder, np.random.default_rng(0)
    rows = coder._inputs(states, learn=False)[0]
    untrained = coder._loss(rows, rng).item()
    for _ in range(150):
        bonus.observe(arriving(column(states)))
    assert coder._loss(rows, rng).item() < untrained / 5
    np.testing.assert_array_equal(
        bonus.codes(states), coder.codes(states, None) @ bonus._planes > 0
    )
    assert len(np.unique(bonus.codes(states), axis=0)) == 8


@pytest.mark.parametrize(("high", "bins"), [(20, 20), (10, 10), (1, 20), (7, 1000)])
def test_states_on_the_edges_of_bins_have_a_cell_each(high, bins):
    bonus = unscaled("count", spaces.Box(0, high, (1,)), bins=bins, function="beb")
    edges = np.linspace(0, high, bins + 1, dtype=np.float32).reshape(-1, 1, 1)
    assert bonus.observe(arriving(edges)).ravel().tolist() == [1] * bins + [0.5]


def test_a_time_limit_ends_an_episode_even_if_dones_omits_it():
    bonus = unscaled("count", function="beb", memory="episodic")
    batch = arriving(column([3, 3, 3, 3]), truncated=column([False, True, False, False]))
    assert bonus.observe(batch).ravel().tolist() == [1, 0.5, 1, 0.5]


@pytest.mark.parametrize("high", [3, 255])
def test_simhash_tells_grids_apart_however_loose_their_bounds(high):
    grids = np.random.default_rng(0).integers(4, size=(200, 1, 7, 7, 3), dtype=np.uint8)
    bonus = unscaled("simhash", spaces.Box(0, high, (7, 7, 3), np.uint8))
    bonus.observe(arriving(grids))
    assert bonus.diagnostics()["cells"] > 190
