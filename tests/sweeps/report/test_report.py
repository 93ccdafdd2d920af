"""The report of made-up sweep folders. Most tests skip the drawing, which takes the time."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from scipy import stats
from typer.testing import CliRunner

from benchmarks.report import STEPS, made_up_sweep
from sweeps.cli import build_app
from sweeps.errors import InputError
from sweeps.report import print_summary, summarise, tables, write_report
from sweeps.report.cautions import cautions
from sweeps.report.comparisons import compare
from sweeps.report.verdicts import verdict
from sweeps.result import SweepResult

SKILLS = {"baseline": 0, "hash": 50}
SCALES = {"scale": [0.01, 0.1, 1.0]}


@pytest.fixture
def sweep(tmp_path):
    def make(skills=SKILLS, name="sweep", **options):
        options = {"grid": SCALES, "seeds": 2} | options
        return SweepResult(made_up_sweep(tmp_path / name, skills, **options))

    return make


@pytest.fixture
def page(tmp_path):
    def write(*results):
        write_report(results, tmp_path / "report")
        text = (tmp_path / "report" / "index.html").read_text()
        return " ".join(re.sub("<[^>]+>", "", text.split("</style>")[1]).split())

    return write


def printed(result):
    console = Console(file=io.StringIO(), width=200)
    print_summary(result, console)
    return console.file.getvalue()


def headline(*results):
    return verdict(compare(results)[0]).headline


def fail(run):
    run.status, run.error, run.final_return = "failed", "FloatingPointError: NaN loss\ntrace", None


def test_summary_comes_from_the_confirmation_runs_alone(sweep):
    result = sweep({"baseline": 1, "hash": 2})
    summary = summarise(result)
    assert list(summary.columns[:10]) == [*tables.SUMMARY_COLUMNS, "bonus", "scale"]
    for row in summary.itertuples():
        runs = result.runs.query("phase == 'confirm' and method == @row.method")
        scores = runs["final_return"]
        assert (row.seeds, row.mean) == (10, pytest.approx(scores.mean()))
        assert row.iqm == pytest.approx(stats.trim_mean(scores, 0.25))
        assert row.iqm_low < row.iqm < row.iqm_high
        assert row.solve_rate == runs["solved"].mean()
    assert summary["scale"].iloc[1] == 0.1


def test_search_table_shows_the_spend_and_the_drop(sweep):
    def flatter(run, trial):
        run.final_return = 0.9 if trial.phase == "search" else 0.6

    (comparison,) = compare([sweep(edit=flatter)])
    row = tables.search(comparison.tasks[0], comparison.objective).frame().iloc[1]
    assert (row["trials"], row["runs"], row["steps"]) == (3, 3 * 2 + 10, 16 * STEPS)
    assert row[["search", "confirmed", "change"]].tolist() == pytest.approx([0.9, 0.6, -0.3])


def test_page_leads_with_the_verdict_and_is_self_contained(sweep, page, tmp_path):
    result = sweep(grid={"function": ["beb", "ucb"], **SCALES})
    text = page(result)
    assert text.index("hash wins on final return.") < text.index("Mean return")
    assert "optimistic" not in text and "value head" not in text
    report = tmp_path / "report"
    html = (report / "index.html").read_text()
    sources = re.findall(r' src="([^"]*)', html)
    assert len(sources) == 6 and all(source.startswith("data:") for source in sources)
    assert all((report / link).is_file() for link in re.findall(r'<a href="([^#"]+)', html))
    assert all(pdf.read_bytes().startswith(b"%PDF") for pdf in report.glob("figures/*"))

    write_report([SweepResult(result.folder)], tmp_path / "again")
    for file in filter(lambda path: path.is_file(), report.rglob("*")):
        assert file.read_bytes() == (tmp_path / "again" / file.relative_to(report)).read_bytes()


def test_without_confirmation_figures_are_called_optimistic(sweep, page):
    result = sweep(confirm=0)
    winning = result.runs.query("winner and method == 'hash'")["final_return"]
    row = summarise(result).iloc[1]
    assert (row["mean"], row["phase"]) == (pytest.approx(winning.mean()), "search")
    assert "figures are optimistic" in page(result)
    assert "optimistic" in printed(result)


def test_a_search_winner_needs_more_evidence_than_a_confirmed_one(sweep):
    wide = {"scale": np.geomspace(0.01, 1, 9).tolist()}
    assert "wins" in headline(sweep(name="a", confirm=5, grid=wide))
    assert "No winner" in headline(sweep(name="b", confirm=0, seeds=5, grid=wide))


def test_a_failed_seed_is_shown_and_bars_its_method(sweep, page):
    result = sweep(edit=lambda run, t: t.method == "hash" and run.seed == 10**9 and fail(run))
    row = summarise(result).iloc[1]
    assert (row["seeds"], row["failed"], row["solve_rate"]) == (9, 1, 0.9)
    text = page(result)
    assert "No winner" in text and "hash failed in 1 of 10 runs" in text
    assert "FloatingPointError: NaN loss" in text


def test_a_sweep_in_which_everything_failed(sweep, page):
    def edit(run, trial):
        fail(run)
        trial.state, trial.winner = "failed", False

    result = sweep(edit=edit)
    assert "No method has a result" in page(result)
    assert summarise(result)["mean"].isna().all()


def test_an_unfinished_or_empty_sweep_names_no_winner(sweep, page):
    result = sweep(complete=False)
    assert "No verdict yet" in printed(result)
    for run_id in result.runs.query("phase == 'confirm'")["run_id"]:
        result.folder.delete(f"runs/{run_id}.json")
    assert "optimistic" in page(SweepResult(result.folder))
    for trial in result.folder.names("trials", ".json"):
        result.folder.delete(f"trials/{trial}.json")
    empty = SweepResult(result.folder)
    assert "No results yet" in page(empty)
    assert summarise(empty)["seeds"].tolist() == [0, 0]


def test_equal_returns_are_told_apart_by_time_to_first_reward(sweep):
    def level(run, trial):
        run.final_return = 1.0

    assert "hash finds the reward sooner" in headline(sweep(edit=level))


def test_methods_that_tie_at_the_top_are_said_to_beat_the_baseline(sweep):
    def saturate(run, trial):
        run.final_return = float(run.final_return > 0)

    found = verdict(compare([sweep(SKILLS | {"twin": 50}, edit=saturate)])[0])
    assert found.headline.startswith("hash and twin beat the baseline on final return")
    assert found.details[0] == "Mean final return 1.00, against 0.00 for the baseline."
    assert found.details[1].startswith("They also find the reward sooner")
    assert found.details[2].startswith("hash and twin score the same in every run")


def test_a_close_race_says_how_many_seeds_would_settle_it(sweep):
    assert re.search(r"about \d+ confirmation seeds", printed(sweep(confirm=3)))


def test_objective_decides_the_winner(sweep):
    result = sweep(objective="first_reward_step")
    assert headline(result) == "hash wins on time to first reward."


def test_no_baseline_or_several(sweep):
    assert headline(sweep({"a": 0, "b": 50}, "none")) == "b wins on final return."
    skills = {"weak": 0, "strong": 50, "hash": 50}
    (comparison,) = compare([sweep(skills, "two", baselines=["weak", "strong"])])
    assert comparison.baselines("hash") == ["weak", "strong"]
    assert not any(finding.beat_baseline for finding in comparison.findings.values())
    assert comparison.improvement("hash").value < 0.9


def test_held_out_tasks_are_judged_apart(sweep, page):
    result = sweep(tasks=["a", "b"], held_out=["c"], grid={"function": ["beb", "ucb"]})
    across, *_, held_out = compare([result])
    assert [task.name for task in across.tasks] == ["a", "b"]
    assert held_out.title == "c (held out)"
    assert "The search never saw this task" in page(result)


def test_tasks_past_the_limit_get_only_learning_curves(sweep, page, tmp_path, monkeypatch):
    monkeypatch.setattr("sweeps.report.page.MOST_ILLUSTRATED", 0)
    assert "the later ones get no other figures" in page(sweep())
    assert [path.name for path in tmp_path.glob("report/figures/*")] == ["valley-v0-learning.pdf"]


def test_tasks_weigh_alike_whatever_their_scale(sweep):
    def edit(run, trial):
        good = (trial.method == "hash") == ("small" in trial.runs)
        run.final_return = good * (1.0 if "small" in trial.runs else 1000.0) - 5

    across = compare([sweep(tasks=["small", "large"], edit=edit)])[0]
    assert tables.results(across).frame()["mean"].tolist() == [0.5, 0.5]
    assert across.findings[across.objective].winner is None


def test_sweeps_together_share_tasks_and_count_shared_runs_once(sweep):
    first, second = sweep(name="first"), sweep({"baseline": 0, "other": 0}, "second")
    assert compare([first, first])[0].scored == ["baseline", "hash"]
    (comparison,) = compare([first, second])
    assert comparison.scored == ["baseline (first)", "hash", "baseline (second)", "other"]
    assert verdict(comparison).headline == "hash wins on final return."


def test_tasks_of_one_name_but_different_budgets_stay_apart(sweep):
    first, second = sweep(name="first"), sweep(name="second")
    second.sweep["tasks"][0]["steps"] //= 2
    titles = [comparison.title for comparison in compare([first, second])]
    assert titles[-2:] == ["Valley-v0 (first)", "Valley-v0 (second)"]


def test_bandit_with_negative_returns_no_threshold_and_stock_rllib(sweep, page):
    def edit(run, trial):
        run.final_return -= 200
        run.regret = 40.0 if trial.method == "hash" else 30.0
        run.curves["regret"], run.visits = run.curves["coverage"], None

    result = sweep(solved=None, edit=edit)
    result.sweep["methods"][1]["algorithm"] = "rllib-dqn"
    text = page(result)
    assert "baseline wins on regret" in text and "mean regret 30.0, against 40.0" in text
    assert "Solved" not in text and "-200" in text
    assert "hash runs on stock RLlib, which has one value head" in text
    assert summarise(result)["solve_rate"].isna().all()


def drown(run, trial):
    if trial.method == "hash" and trial.phase == "confirm":
        run.final_return, run.curves["bonus"] = 0.0, [1.0] * 50


def diagnose(**diagnostics):
    return lambda run, trial: run.diagnostics.update(diagnostics if trial.method == "hash" else {})


@pytest.mark.parametrize(
    ("options", "titles"),
    [
        ({"edit": diagnose(cells=900, first_visit_share=0.01)}, []),
        ({"skills": {"baseline": 0, "hash": 0}}, ["No run was ever rewarded"]),
        ({"grid": {"scale": [0.01, 0.1]}}, ["The best value is on the edge of its range"]),
        ({"edit": drown}, ["The bonus drowns the reward"]),
        ({"edit": diagnose(cells=150_000, first_visit_share=0.9)}, ["The hash is too fine"]),
        ({"edit": diagnose(cells=4, first_visit_share=0)}, ["The hash is too coarse"]),
    ],
)
def test_each_warning_fires_on_its_cause_alone(sweep, options, titles):
    result = sweep(**options)
    assert [caution.title for caution in cautions(compare([result])[0].tasks[0])] == titles
    assert all(title in printed(result).replace(": no", ": No") for title in titles)


def test_rebuilding_removes_its_own_stale_files_and_no_others(sweep, page, tmp_path):
    page(sweep(name="old", tasks=["old"], skills={"baseline": 0}))
    (tmp_path / "report/figures/mine.pdf").write_text("kept")
    page(sweep(name="new", tasks=["new"], skills={"baseline": 0}))
    stems = {path.stem.split("-")[0] for path in tmp_path.glob("report/*/*")}
    assert stems == {"mine", "new"}


def test_command_rebuilds_one_sweep_and_needs_a_place_for_two(sweep, tmp_path):
    first, second = sweep(name="first").folder.location, sweep(name="second").folder.location
    done = CliRunner().invoke(build_app(), ["report", first])
    assert done.exit_code == 0 and "hash wins" in done.output
    assert pd.read_csv(f"{first}/report/summary.csv")["method"].tolist() == ["baseline", "hash"]
    assert len(pd.read_csv(f"{first}/runs.csv")) == 3 * 2 + 2 * 10
    for arguments, cause in (([first, second], "--out"), ([str(tmp_path)], "not a sweep folder")):
        error = CliRunner().invoke(build_app(), ["report", *arguments]).exception
        assert isinstance(error, InputError) and cause in str(error)


def test_a_method_that_harms_learning_is_said_to_be_behind(sweep):
    found = verdict(compare([sweep({"baseline": 50, "hash": 0})])[0])
    assert any(line.startswith("hash is behind the baseline") for line in found.details)


def test_widening_a_range_without_more_trials_keeps_the_edge_warning(scripted, tmp_path):
    for high in 0.5, 100:
        agent = {"quality": {"log": [0.01, high]}}
        result = scripted.run(scripted.sweep_of(agent, search={"trials": 8}), tmp_path)
        titles = [caution.title for caution in cautions(compare([result])[0].tasks[0])]
        assert titles == ["The best value is on the edge of its range"]
