"""Compares the methods on each task and across tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sweeps.analysis import estimates
from sweeps.analysis.estimates import Estimate, Floats, Statistic
from sweeps.analysis.verdict import Contest, Entrant, Finding, judge
from sweeps.report.entries import (
    FINAL_RETURN,
    FIRST_REWARD,
    REGRET,
    Entry,
    Measure,
    Task,
    gather,
    known,
    objective_of,
)
from sweeps.result import SweepResult


def generator() -> np.random.Generator:
    """Each interval gets a fresh one, so that it depends on its own runs and on nothing else."""
    return np.random.default_rng(0)


@dataclass
class Comparison:
    """The methods on one task, or on several with each task's scores normalised."""

    title: str
    tasks: list[Task]
    objective: Measure
    findings: dict[Measure, Finding] = field(default_factory=dict)
    _scores: dict[Measure, dict[str, list[Floats]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Regret is the total reward less the luck of the draw, so it needs far fewer seeds.
        if self.objective == FINAL_RETURN and all(task.has_regret for task in self.tasks):
            self.objective = REGRET

    @property
    def across(self) -> bool:
        return len(self.tasks) > 1

    @cached_property
    def methods(self) -> dict[str, list[Entry]]:
        """An entry per task, for each method that is on every task."""
        by_name = [{entry.name: entry for entry in task.entries} for task in self.tasks]
        shared = [name for name in by_name[0] if all(name in entries for entries in by_name)]
        return {name: [entries[name] for entries in by_name] for name in shared}

    @cached_property
    def scored(self) -> list[str]:
        """The methods with a score on every task."""

        def has_score(entry: Entry, task: Task) -> bool:
            return known(self.objective.values(entry.runs, task)).size > 0

        return [
            name
            for name, entries in self.methods.items()
            if all(map(has_score, entries, self.tasks, strict=True))
        ]

    @property
    def provisional(self) -> bool:
        return any(entry.provisional for task in self.tasks for entry in task.entries)

    def is_baseline(self, name: str) -> bool:
        return self.methods[name][0].bonus == "none"

    def baselines(self, name: str) -> list[str]:
        """Return the methods without a bonus that share its algorithm, or else all of those."""
        if self.is_baseline(name):
            return []
        plain = [other for other in self.scored if self.is_baseline(other)]
        algorithm = self.methods[name][0].algorithm
        return [other for other in plain if self.methods[other][0].algorithm == algorithm] or plain

    def scores(self, measure: Measure, name: str) -> list[Floats]:
        """Return, for each task, a score per seed: higher is better, and NaN is a failed run."""
        if measure not in self._scores:
            self._scores[measure] = {method: [] for method in self.scored}
            for index, task in enumerate(self.tasks):
                raw = [measure.scores(self.methods[m][index].runs, task) for m in self.scored]
                pooled = known(np.hstack([[], *raw]))
                for method, scores in zip(self.scored, raw, strict=True):
                    if self.across and pooled.size:
                        scores = estimates.normalise(scores, pooled)
                    self._scores[measure][method].append(scores)
        return self._scores[measure].get(name, [])

    def known_scores(self, measure: Measure, name: str) -> list[Floats]:
        return [known(scores) for scores in self.scores(measure, name)]

    def values(self, measure: Measure, name: str) -> list[Floats]:
        """Return `known_scores` as a reader sees them: on one task, in the measure's own units."""
        sign = 1 if self.across else measure.sign
        return [sign * scores for scores in self.known_scores(measure, name)]

    def estimate(self, statistic: Statistic, measure: Measure, name: str) -> Estimate:
        return estimates.bootstrap(statistic, self.values(measure, name), generator())

    def median_time(self, measure: Measure, name: str) -> Estimate:
        """Only for a comparison on one task."""
        (entry,), (task,) = self.methods[name], self.tasks
        return estimates.median_time(known(measure.values(entry.runs, task)))

    def solved(self, name: str) -> tuple[int, int]:
        """Return how many runs solved their task, and of how many. A failed run did not."""
        solved = [
            FINAL_RETURN.values(entry.runs, task) > task.solved
            for entry, task in zip(self.methods[name], self.tasks, strict=True)
            if task.solved is not None
        ]
        return sum(int(flags.sum()) for flags in solved), sum(map(len, solved))

    def improvement(self, name: str) -> Estimate:
        """Return the chance that a run beats one of the baseline; of the strongest, if several."""
        if name not in self.scored:
            return Estimate()
        ours = self.known_scores(self.objective, name)
        chances = (
            estimates.probability_of_improvement(
                ours, self.known_scores(self.objective, baseline), generator()
            )
            for baseline in self.baselines(name)
        )
        return min(chances, default=Estimate())

    def all_tie(self, measure: Measure, names: Sequence[str] = ()) -> bool:
        """Whether, task by task, every run of these methods, or else of all, scored the same."""
        each = (self.known_scores(measure, name) for name in names or self.scored)
        by_task = zip(*each, strict=True)
        return all(np.unique(np.hstack(scores)).size < 2 for scores in by_task)

    def contests(self, weight: float) -> dict[Measure, Contest]:
        """Return what is worth testing. Nothing is tested before the sweep has finished."""
        measures = [self.objective]
        if self.objective != FIRST_REWARD and not any(task.has_regret for task in self.tasks):
            measures.append(FIRST_REWARD)
        return {
            measure: Contest(
                {name: self._entrant(measure, name) for name in self.scored},
                names_winner=measure == self.objective,
                weight=weight,
            )
            for measure in measures
            if not self.provisional and len(self.scored) > 1 and not self.all_tie(measure)
        }

    def _entrant(self, measure: Measure, name: str) -> Entrant:
        picks = [len(entry.search) if entry.optimistic else 1 for entry in self.methods[name]]
        picked_from = float(np.prod(picks, dtype=float))
        return Entrant(self.scores(measure, name), self.baselines(name), picked_from)


def compare(results: Sequence[SweepResult]) -> list[Comparison]:
    """Return the comparisons across tasks, then one for each task, all with their findings."""
    tasks, objective = gather(results), objective_of(results)
    held_out = [task for task in tasks if task.held_out]
    groups = {
        "Across searched tasks" if held_out else "Across tasks": [
            task for task in tasks if not task.held_out
        ],
        "Across held-out tasks": held_out,
    }
    across = [Comparison(title, group, objective) for title, group in groups.items() if group[1:]]
    comparisons = [comparison for comparison in across if comparison.methods] + [
        Comparison(task.name + " (held out)" * task.held_out, [task], objective) for task in tasks
    ]
    contests = [
        (comparison, measure, contest)
        for comparison in comparisons
        for measure, contest in comparison.contests(weight=len(comparison.tasks)).items()
    ]
    findings = judge([contest for _, _, contest in contests])
    for (comparison, measure, _), finding in zip(contests, findings, strict=True):
        comparison.findings[measure] = finding
    return comparisons
