import numpy as np
import optuna
import pytest

from sweeps.errors import SweepStopped
from sweeps.search.scores import Score, rank
from sweeps.search.studies import write_studies
from sweeps.spec.sections import FIRST_CONFIRM_SEED

QUALITIES = [0.25, 1.0, 0.5]


def winner(result):
    trials = result.trials
    (point,) = trials[trials.winner & (trials.phase == "search")].point
    return point


def test_the_best_trial_is_confirmed_on_seeds_the_search_never_saw(scripted, tmp_path):
    result = scripted.run(scripted.sweep_of({"quality": QUALITIES}, confirm={"seeds": 4}), tmp_path)

    search, confirm = (result.runs[result.runs.phase == phase] for phase in ("search", "confirm"))
    assert sorted(zip(search["agent.quality"], search.seed, strict=True)) == sorted(
        (quality, seed) for quality in QUALITIES for seed in range(3)
    )
    assert confirm["agent.quality"].tolist() == [1.0] * 4
    assert confirm.seed.tolist() == [FIRST_CONFIRM_SEED + index for index in range(4)]


def test_a_method_with_nothing_to_sweep_is_only_confirmed(scripted, tmp_path):
    result = scripted.run(scripted.sweep_of(confirm={"seeds": 2}), tmp_path)
    assert result.runs.phase.tolist() == ["confirm"] * 2


@pytest.mark.parametrize("sampler", ["grid", "random", "tpe"])
def test_a_capped_finite_space_repeats_no_point(scripted, tmp_path, sampler):
    agent = {"quality": [0.1, 0.4, 1.0], "rewarded_from": {"int": [0, 3]}}
    spec = scripted.sweep_of(agent, seeds=1, search={"sampler": sampler, "trials": 11})
    points = scripted.run(spec, tmp_path).trials.point
    assert len({tuple(point.items()) for point in points}) == len(points) == 11


def test_tpe_closes_in_on_the_best_value_and_random_search_does_not(scripted, tmp_path):
    def late_distance(sampler):
        search = {"sampler": sampler, "trials": 40}
        spec = scripted.sweep_of({"quality": {"uniform": [0, 2]}}, seeds=1, steps=50, search=search)
        runs = scripted.run(spec, tmp_path / sampler).runs
        return (runs["agent.quality"][runs.trial >= 20] - 1).abs().median()

    assert late_distance("tpe") < 0.25 < late_distance("random")  # chance gives 0.5


def test_when_all_returns_are_zero_the_earliest_reward_wins(scripted, tmp_path):
    agent = {"quality": 1, "rewarded_from": [400, 100, 800], "rewarded_until": 500}
    result = scripted.run(scripted.sweep_of(agent), tmp_path)
    assert set(result.runs.final_return) == {0}
    assert winner(result) == {"agent.rewarded_from": 100}


@pytest.mark.parametrize(
    ("objective", "best"),
    [
        ("final_return", (1.0, 100)),
        ("area_under_curve", (1.0, 100)),
        ("first_reward_step", (1.0, 100)),
        ("steps_to_solve", (1.0, 100)),
        ("eval_return", (0.25, 100)),
    ],
)
def test_objectives(scripted, tmp_path, objective, best):
    agent = {"quality": [0.25, 1.0], "rewarded_from": [600, 100]}
    result = scripted.run(scripted.sweep_of(agent, search={"objective": objective}), tmp_path)
    assert tuple(winner(result).values()) == best
    if objective == "first_reward_step":
        assert sorted(set(result.trials.value)) == [101, 601]


def test_across_tasks_a_large_return_counts_no_more_than_a_small_one():
    def trial(large, small):
        return {"large": Score(large, 0, 0, 0), "small": Score(small, 0, 0, 0)}

    # Scaled: (1, 0), (0.9, 1), (0, 0.5). The raw sum would choose the first.
    assert rank([trial(1000, 0.0), trial(900, 0.2), trial(0, 0.1)]) == [1, 2, 0]


def test_one_winner_across_tasks_is_confirmed_on_held_out_tasks_too(scripted, tmp_path):
    tasks = [
        {"id": "SparseMountainCar-v0", "name": n, "steps": s} for n, s in [("a", 100), ("b", 200)]
    ]
    held_out = {"id": "SparseMountainCar-v0", "name": "c", "steps": 300}
    spec = scripted.sweep_of(
        {"quality": QUALITIES},
        tasks=tasks,
        search={"winner": "across-tasks"},
        confirm={"seeds": 2, "tasks": [held_out]},
    )
    runs = scripted.run(spec, tmp_path).runs
    assert runs.groupby(["phase", "task"]).size().to_dict() == {
        **{("search", task): 9 for task in "ab"},
        **{("confirm", task): 2 for task in "abc"},
    }


@pytest.mark.parametrize("space", [QUALITIES, {"uniform": [0, 2]}])
@pytest.mark.parametrize("sampler", ["random", "tpe"])
def test_more_seeds_and_trials_run_only_what_is_new(scripted, tmp_path, space, sampler):
    def spec(seeds, trials):
        search = {"sampler": sampler, "trials": trials}
        return scripted.sweep_of({"quality": space}, seeds=seeds, search=search)

    before = scripted.run(spec(2, 2), tmp_path).runs
    scripted.run(spec(2, 2), tmp_path)
    after = scripted.run(spec(3, 3), tmp_path).runs

    assert set(before.run_id) < set(after.run_id)
    assert len(after) == len(scripted.steps_taken) == 9
    assert set(scripted.steps_taken.values()) == {1000}


def test_a_new_winner_is_confirmed_on_fresh_seeds_and_the_old_is_kept(scripted, tmp_path):
    def confirmed(qualities):
        result = scripted.run(scripted.sweep_of({"quality": qualities}, confirm=2), tmp_path)
        return result, result.runs[result.runs.phase == "confirm"]

    _, first = confirmed([0.25, 0.5])
    _, same = confirmed([0.25, 0.5, 0.1])
    result, second = confirmed([0.25, 0.5, 0.1, 1.0])

    assert same.run_id.tolist() == first.run_id.tolist()
    assert set(second["agent.quality"]) == {1.0}
    assert not set(second.seed) & set(first.seed)
    assert result.superseded.run_id.tolist() == first.run_id.tolist()
    assert winner(result) == {"agent.quality": 1.0}


def test_a_changed_meaning_mixes_nothing_and_deletes_nothing(scripted, tmp_path):
    def run(steps):
        return scripted.run(
            scripted.sweep_of({"quality": QUALITIES}, steps=steps, confirm=2), tmp_path
        )

    old, new = run(500).runs, run(600)
    assert set(new.runs.steps) == {600}
    assert set(new.superseded.run_id) == set(old.run_id)

    scripted.steps_taken.clear()
    assert run(500).runs.run_id.tolist() == old.run_id.tolist()
    assert not scripted.steps_taken


def test_two_methods_that_ask_for_the_same_run_share_it(scripted, tmp_path):
    spec = scripted.sweep_of()
    spec["methods"]["twin"] = spec["methods"]["m"]
    runs = scripted.run(spec, tmp_path).runs
    assert runs.groupby("method").size().tolist() == [3, 3]
    assert set(scripted.steps_taken.values()) == {1000}


def test_a_trial_with_a_failed_seed_cannot_win_on_the_others(scripted, tmp_path):
    spec = scripted.sweep_of({"quality": 1.0, "nan_on_seed": [1, -1], "rewarded_from": [0, 500]})
    result = scripted.run(spec, tmp_path)
    assert winner(result) == {"agent.nan_on_seed": -1, "agent.rewarded_from": 0}
    assert result.trials.state.tolist() == ["failed", "failed", "finished", "finished"]
    assert result.has_failures


def test_failed_runs_are_tried_again_only_when_asked(scripted, tmp_path):
    spec = scripted.sweep_of({"raises_on_seed": 1})
    scripted.run(spec, tmp_path)
    scripted.steps_taken.clear()
    scripted.run(spec, tmp_path)
    assert not scripted.steps_taken
    scripted.run(spec, tmp_path, retry_failed=True)
    assert list(scripted.steps_taken) == [(0.0, 1)]


def test_a_sweep_in_which_everything_fails_stops_early(scripted, tmp_path):
    agent = {"nan_on_seed": 0, "rewarded_from": {"int": [0, 499]}}
    bench = scripted.Bench(scripted.sweep_of(agent, seeds=1, search={"sampler": "grid"}), tmp_path)
    result = bench.finish()
    assert isinstance(bench.dispatcher.stop_reason, SweepStopped)
    assert len(result.runs) < 50


def test_one_broken_method_does_not_stop_the_others(scripted, tmp_path):
    spec = scripted.sweep_of({"nan_on_seed": 0, "rewarded_from": list(range(20))}, seeds=1)
    spec["methods"]["sound"] = {"agent": {"algorithm": "scripted"}}
    runs = scripted.run(spec, tmp_path).runs
    assert runs.status.value_counts().to_dict() == {"failed": 20, "finished": 1}


def test_pruning_stops_whole_trials_keeps_the_best_and_resumes_as_it_was(scripted, tmp_path):
    agent = {"quality": np.linspace(0.1, 1.9, 13).round(2).tolist(), "noise": 0.02}
    spec = scripted.sweep_of(agent, search={"prune": True})
    result = scripted.run(spec, tmp_path)

    assert winner(result) == {"agent.quality": 1.0}
    assert result.runs.steps.sum() < 0.7 * 13 * 3 * 1000
    assert (result.runs.groupby("trial").status.nunique() == 1).all()
    scripted.steps_taken.clear()
    assert scripted.run(spec, tmp_path).runs.equals(result.runs)
    assert not scripted.steps_taken

    spec["search"]["prune"] = False
    assert set(scripted.run(spec, tmp_path).runs.steps) == {1000}


def test_no_trial_is_pruned_because_nothing_has_been_rewarded_yet(scripted, tmp_path):
    agent = {"quality": [0.1, 0.4, 0.7, 1.0], "rewarded_from": 850}
    runs = scripted.run(scripted.sweep_of(agent, search={"prune": True}), tmp_path).runs
    assert set(runs.status) == {"finished"}


def test_optuna_opens_the_study(scripted, tmp_path):
    bench = scripted.Bench(scripted.sweep_of({"quality": QUALITIES}), tmp_path)
    bench.finish()
    write_studies(bench.folder, bench.campaign.searches, "final_return")
    storage = f"sqlite:///{tmp_path}/optuna.db"
    study = optuna.load_study(study_name="SparseMountainCar-v0/m", storage=storage)
    assert [trial.value for trial in study.trials] == QUALITIES
    assert study.best_params == {"agent.quality": 1.0}


def test_quick_failures_do_not_stop_runs_that_are_getting_on(scripted, tmp_path):
    spec = scripted.sweep_of({"nan_on_seed": [-1, 0], "rewarded_from": list(range(16))}, seeds=1)
    runs = scripted.run(spec, tmp_path, workers=4).runs
    assert runs.status.value_counts().to_dict() == {"failed": 16, "finished": 16}


def test_runs_that_a_trial_drops_are_listed_as_superseded(scripted, tmp_path):
    def run(seeds):
        return scripted.run(scripted.sweep_of({"quality": QUALITIES}, seeds=seeds), tmp_path)

    first, second = run([0, 1]), run([1, 2])
    assert set(second.superseded.run_id) == set(first.runs.run_id[first.runs.seed == 0])
    assert sorted(second.runs.seed) == [1, 1, 1, 2, 2, 2]
    third = run([0, 1])
    assert third.runs.run_id.tolist() == first.runs.run_id.tolist()
    assert third.superseded.seed.tolist() == [2, 2, 2]


def test_pruned_trials_go_on_once_those_that_beat_them_are_gone(scripted, tmp_path):
    def run(qualities):
        spec = scripted.sweep_of({"quality": qualities}, search={"prune": True})
        return scripted.run(spec, tmp_path)

    trials = run([1.0, 0.9, 0.8, 0.1, 0.2, 0.3]).trials
    pruned = [point["agent.quality"] for point in trials.point[trials.state == "pruned"]]
    assert len(pruned) >= 2
    assert winner(run(pruned)) == {"agent.quality": max(pruned)}
