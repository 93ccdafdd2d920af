"""The bandit and tabular studies in full, against values from an independent simulation.

Those values are regression targets and not published figures. Each is (mean, standard deviation
across runs, runs simulated).
"""

import math

import pytest

from sweeps.studies import load_study
from sweeps.studies.table import study_table

CHAIN = {
    1: [(2184, 769), (2322, 818), (3140, 649), (3413, 315), (3150, 309), (2824, 592)],
    0.2: [(2375, 828), (2885, 806), (3425, 458), (3466, 305), (3124, 300), (3125, 486)],
}
CHAIN_ROWS = [*(f"beb beta={beta}" for beta in (0, 3, 10, 30, 100)), "psrl"]
UCB1 = {1: (69, 15), 2: (172, 30), 3: (175, 35), 11: (624, 39), 12: (1017, 68)}
UCB1 |= {13: (1527, 91), 14: (1513, 118)}


def table_of(name, scripted, out):
    study = load_study(name)
    sweep = scripted.run(study.path, out)
    table = study_table(study, sweep, "full").set_index(["task", "method"])
    assert set(table["verdict"].dropna()) <= {"matches", "inconclusive"}
    return table


def assert_agrees(row, mean, spread, runs):
    error = spread * math.sqrt(1 / row["seeds"] + 1 / runs)
    assert row["ours"] == pytest.approx(mean, abs=3.5 * error)


@pytest.mark.slow
def test_chain(scripted, tmp_path):
    table = table_of("chain", scripted, tmp_path).loc["Chain-v0"]

    for prior, figures in CHAIN.items():
        for row, figure in zip(CHAIN_ROWS, figures, strict=True):
            assert_agrees(table.loc[f"{row} prior={prior}"], *figure, 1000)


@pytest.mark.slow
def test_riverswim_and_sixarms(scripted, tmp_path):
    table = table_of("riverswim-sixarms", scripted, tmp_path)

    river, arms = table.loc["RiverSwim-v0"], table.loc["SixArms-v0"]
    assert_agrees(river.loc["sarsa-sr"], 1_214_000, 572_000, 10_000)
    assert_agrees(river.loc["mbie-eb"], 3_120_000, 260_000, 1000)
    assert_agrees(river.loc["r-max"], 2_970_000, 500_000, 1000)
    assert_agrees(arms.loc["sarsa-sr"], 1_015_000, 2_444_000, 10_000)
    assert_agrees(arms.loc["mbie-eb"], 9_900_000, 7_500_000, 1000)
    assert_agrees(arms.loc["r-max"], 2_470_000, 2_390_000, 1000)
    # A bonus too small to explore gains as much on SixArms, and little on RiverSwim.
    assert arms.loc["control-tiny-bonus", "ours_high"] > arms.loc["sarsa-sr", "ours"]
    assert river.loc["control-tiny-bonus", "ours_high"] < river.loc["sarsa-sr", "ours"] / 5


@pytest.mark.slow
def test_ten_armed_testbed(scripted, tmp_path):
    table = table_of("ten-armed-testbed", scripted, tmp_path).loc["GaussianBandit-v0"]

    assert list(table["verdict"].dropna()) == ["matches"] * 12
    last = table.loc[table["measure"] == "last_reward_per_step", "ours"]
    assert last["ucb c=2 (last_reward_per_step)"] == pytest.approx(1.50, abs=0.04)
    assert last["epsilon-greedy epsilon=0.1 (last_reward_per_step)"] == pytest.approx(
        1.37, abs=0.04
    )


@pytest.mark.slow
def test_bandit_regret(scripted, tmp_path):
    table = table_of("bandit-regret", scripted, tmp_path)

    for problem, figure in UCB1.items():
        rows = table.loc[f"problem-{problem}"]
        assert_agrees(rows.loc["ucb1"], *figure, 200)
        assert rows.loc["ucb1 (regret_growth)", "ours"] < 0.4
        assert rows.loc["epsilon-greedy (regret_growth)", "ours"] > 0.8
