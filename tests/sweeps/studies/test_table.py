"""From a study's runs to its table and verdicts, with an agent whose results are known."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from sweeps.cli import build_app
from sweeps.errors import InputError
from sweeps.records import RunRecord
from sweeps.spec import load_sweep
from sweeps.spec.document import Document
from sweeps.studies import load_study, study_names
from sweeps.studies.measures import ACROSS_TASKS, PER_TASK, deep_sea_solved
from sweeps.studies.table import row_name
from sweeps.studies.verdict import compare

TASK = "SparseMountainCar-v0"


def test_the_margin_allows_for_both_figures():
    # Ours: mean 2, variance 1 over 3 seeds. Student's 99.5% point at 2 degrees of freedom: 9.925.
    assert compare([1, 2, 3], 0, 2, 12, 0.5)[1] == pytest.approx(9.925 * (2 / 3) ** 0.5 + 0.5, 1e-4)
    assert compare([1, 2, 3], 0, None, 1, 0)[1] == pytest.approx(9.925 * (4 / 3) ** 0.5, 1e-4)


def test_a_wide_margin_alone_makes_no_match():
    assert compare([0, 1, 1, 1, 1], 1, None, 1, 0)[0] == "inconclusive"
    assert compare([0.8, 1, 1, 1, 1], 1, None, 1, 0)[0] == "matches"


@pytest.mark.parametrize(("seeds", "runs"), [(5, 1), (100, 100)])
def test_a_faithful_reproduction_misses_once_in_a_hundred(seeds, runs):
    rng = np.random.default_rng(0)

    def share(verdict, shift):
        pairs = (
            (rng.normal(100 + shift, size=seeds), rng.normal(100, size=runs).mean())
            for _ in range(2000)
        )
        return np.mean([compare(ours, mean, None, runs, 0)[0] == verdict for ours, mean in pairs])

    assert 0.983 < share("matches", 0) < 0.997
    assert share("higher", 10 / runs**0.5) > 0.99


def record(steps, size=10, **curves):
    points = np.arange(1, 51) * steps // 50
    curves = {"step": points.tolist()} | {name: list(f(points)) for name, f in curves.items()}
    task = {"kwargs": {"size": size}}
    fields = {"run_id": "a", "status": "finished", "seed": 0, "settings": {}, "task": task}
    return RunRecord(budget=steps, steps=steps, curves=curves, **fields)


def test_regret_growth_tells_linear_from_logarithmic():
    growth = PER_TASK["regret_growth"]

    assert growth(record(1000, regret=lambda step: 0.1 * step)) == pytest.approx(1)
    assert growth(record(1000, regret=np.log)) == pytest.approx(np.log(2) / np.log(500))


def sea(size, good_from):
    """Return a run of 10,000 episodes, all of them good after the first `good_from`."""
    return record(10_000 * size, size, reward=lambda step: (step > good_from * size) * 0.99 / size)


@pytest.mark.parametrize(
    ("size", "good_from", "solved"),
    [
        (10, 800, True),  # 20% good at episode 1,000
        (10, 1000, False),  # the next logged episode, 1,200, is past 2^10 + 100
        (12, 3400, True),  # 15% at 4,000
        (12, 3800, False),  # 5% at 4,000, and 4,200 is neither logged nor in time
        (50, 8800, True),
        (50, 9200, False),
    ],
)
def test_deep_sea_follows_bsuites_rule(size, good_from, solved):
    assert deep_sea_solved(sea(size, good_from)) == solved


def test_deep_sea_scores_are_over_sizes():
    runs = [sea(10, 5000), sea(20, 5000), sea(30, 5000), sea(40, 10_000)]

    assert ACROSS_TASKS["largest_size_solved"](runs) == 30
    assert ACROSS_TASKS["bsuite_score"](runs) == 0.5


@pytest.fixture
def reproduce(tmp_path, monkeypatch, scripted):
    """Run `explore reproduce` on a scripted study, without Ray."""

    def run(path, out, overrides, **options):
        document = Document("")
        document.read(path)
        for override in overrides:
            document.override(override)
        return scripted.run(document.data, out)

    def reproduce(*options, agent=None, study=None, **sections):
        figures = {TASK: {"m quality=1": [1.0, 0.01], "m quality=0.5": 0.9, "m": 0.2}}
        source = {"cite": "A paper", "read": "plot", "runs": 5, "precision": 0, "figures": figures}
        about = {"shows": "", "cost": "", "published": [source], "quick": ["seeds=2"]}
        about |= {"measures": ["final_return", "coverage"], "differences": ["It is scripted."]}
        agent = {"quality": [1, 0.5, 0.25], "noise": 0.01} | (agent or {})
        sweep = scripted.sweep_of(agent, seeds=4) | sections | {"x-study": about | (study or {})}
        (path := tmp_path / "own.json").write_text(json.dumps(sweep))
        arguments = ["reproduce", str(path), "--out", str(tmp_path / "out"), *options]
        done = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
        return done, pd.read_csv(tmp_path / "out/table.csv").set_index("method", drop=False)

    monkeypatch.setattr("sweeps.run", run)
    return reproduce


def test_each_trial_gets_a_row_and_a_verdict_where_a_figure_is_published(reproduce):
    done, table = reproduce()

    assert done.exit_code == 0
    assert (
        ",".join(table.columns[:8])
        == "task,method,ours,ours_low,ours_high,published,source,verdict"
    )
    first = table[table["measure"] == "final_return"]
    assert list(first.index) == ["m quality=1", "m quality=0.5", "m quality=0.25"]
    assert list(first["ours"]) == pytest.approx([1, 0.5, 0.25], abs=0.02)
    assert ((first["ours_low"] < first["ours"]) & (first["ours"] < first["ours_high"])).all()
    assert list(first["verdict"].fillna("")) == ["matches", "lower", ""]
    assert first["source"].iloc[0] == "A paper (read from a plot)"
    assert table.loc["m quality=1 (coverage)", "ours"] == 1
    assert "- It is scripted." in done.stdout


def test_with_confirmation_the_row_is_the_winners_on_fresh_seeds(reproduce):
    _, table = reproduce(confirm=6)

    assert table.loc["m", ["seeds", "verdict"]].tolist() == [6, "higher"]


@pytest.mark.parametrize(
    ("options", "form", "label"),
    [(["--quick"], "quick", "Quick form"), (["--set", "seeds=2"], "changed", "Changed")],
)
def test_another_form_is_labelled_and_gets_no_verdict(reproduce, options, form, label):
    done, table = reproduce(*options)

    assert set(zip(table["form"], table["seeds"], strict=True)) == {(form, 2)}
    assert table["verdict"].isna().all()
    assert label in done.stdout


def test_a_failed_seed_is_not_averaged_away(reproduce):
    done, table = reproduce(agent={"nan_on_seed": 3})

    assert done.exit_code == 1
    assert table["ours"].isna().all()
    assert set(table["verdict"]) == {"incomplete"}


def test_mistakes_in_a_study_are_refused(reproduce):
    with pytest.raises(InputError, match=r"own.json, line 1: .*did you mean 'regret'"):
        reproduce(study={"measures": ["regert"]})
    with pytest.raises(InputError, match="did you mean 'minigrid-zoo'"):
        load_study("minigrid-zo")


@pytest.mark.parametrize("name", study_names())
def test_every_published_figure_has_a_row_and_quick_is_smaller(name):
    study = load_study(name)
    full, quick = load_sweep(study.path), load_sweep(study.path, study.quick)

    rows = set()
    for method in full.methods:
        space = {} if full.confirm.seeds else method.space
        for values in product(*(dimension.values for dimension in space.values())):
            rows.add(row_name(method.name, dict(zip(space, values, strict=True))))
    for source in study.published:
        assert set(source.figures) <= {task.name for task in full.tasks}
        assert {row for figures in source.figures.values() for row in figures} <= rows

    def cost(sweep):
        return sweep.planned_runs() * np.mean([task.steps for task in sweep.tasks])

    assert cost(quick) <= cost(full) / 4
