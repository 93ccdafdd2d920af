"""How trials are scored and ranked."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sweeps.records import RunRecord
from sweeps.spec.sections import Objective

MINIMISED: tuple[Objective, ...] = ("steps_to_solve", "first_reward_step")


class Score(NamedTuple):
    """Higher is better, and each field only breaks ties in those before it."""

    objective: float
    learning_speed: float
    early_reward: float
    coverage: float


def objective_value(run: RunRecord, objective: Objective, solved: float | None) -> float:
    """Return a run's objective. What never happened counts as taking the whole budget."""
    if objective == "steps_to_solve":
        return run.steps_to_solve(solved) or run.budget
    if objective == "first_reward_step":
        return run.first_reward_step or run.budget
    return getattr(run, objective)


def score_run(run: RunRecord, objective: Objective, solved: float | None) -> Score:
    value = objective_value(run, objective, solved)
    return Score(
        objective=-value if objective in MINIMISED else value,
        # Among runs that end with nothing, an earlier reward says more than a lucky episode.
        learning_speed=(run.area_under_curve or 0.0) if run.final_return else 0.0,
        early_reward=-(run.first_reward_step or run.budget + 1),
        coverage=run.coverage,
    )


def mean_score(scores: Sequence[Score]) -> Score:
    # Sorted, so that the order in which runs ended cannot reach the last digit.
    return Score(*np.sort(scores, axis=0).mean(axis=0).tolist())


def rank(trials: Sequence[Mapping[str, Score]]) -> list[int]:
    """Return each trial's rank from its scores by task: 0 is the worst, and equals share a rank.

    On each task, scores are scaled so that the worst of these trials has 0 and the best 1; then
    they are averaged over the tasks. With one task this changes no order.
    """
    if not trials:
        return []
    scores = np.array([[trial[task] for task in trials[0]] for trial in trials])
    spread = np.ptp(scores, axis=0)
    scaled = (scores - scores.min(axis=0)) / np.where(spread > 0, spread, 1)
    _, ranks = np.unique(scaled.mean(axis=1).round(12), axis=0, return_inverse=True)
    return ranks.ravel().tolist()
