"""When a trial lags so clearly that the rest of its budget is better spent elsewhere."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sweeps.records import RunRecord
from sweeps.search.scores import MINIMISED, objective_value
from sweeps.spec.sections import Objective

RUNG_TENTHS = (2, 3, 4, 6)
"""Trials are compared after these tenths of the budget."""

KEPT_SHARES = (1 / 2, 1 / 3, 1 / 4, 1 / 6)
"""The share of the trials that is safe at each rung."""

FEWEST_KEPT = 2
"""A large bonus can lead early and then avoid the goal, so the leader is never left alone."""


class Standing(NamedTuple):
    """A trial's seeds on one task at one rung."""

    mean: float
    error: float
    """The mean's standard error."""


def rung_steps(budget: int) -> tuple[int, ...]:
    return tuple(budget * tenths // 10 for tenths in RUNG_TENTHS)


def progress(run: RunRecord, objective: Objective, solved: float | None) -> list[float]:
    """Return how well the run was doing at each rung that it has reached; higher is better."""
    rungs = [step for step in rung_steps(run.budget) if step <= run.steps]
    if objective in MINIMISED:
        return [-min(objective_value(run, objective, solved), step) for step in rungs]
    steps = np.array(run.curves.get("step", []), float)
    returns = np.array(run.curves.get("return", []), float)
    values = []
    for step in rungs:
        known = ~np.isnan(returns) & (steps <= step)
        recent = returns[known & (steps > step - run.budget / 10)]
        values.append(
            float(recent.mean() if recent.size else next(iter(returns[known][-1:]), np.nan))
        )
    return values


def standing(values: Sequence[float]) -> Standing:
    """One seed says nothing of its spread, so it is trusted no more than one lucky seed of many."""
    if len(values) == 1:
        return Standing(values[0], abs(values[0]))
    ordered = np.sort(values)
    return Standing(float(ordered.mean()), float(ordered.std(ddof=1) / np.sqrt(len(values))))


def lags(
    trial: Mapping[str, Standing], others: Sequence[Mapping[str, Standing]], rung: int, dropped: int
) -> bool:
    """Return whether, on every task, the trial is outside the leaders and clearly behind one.

    Clearly means by more than the standard error of the difference. So trials that tie at zero
    all go on, and so do those behind a trial with a single lucky seed.

    Args:
        others: The other trials that reached this rung.
        dropped: How many were pruned before it. They count as behind.
    """
    kept = max(FEWEST_KEPT, KEPT_SHARES[rung] * (1 + len(others) + dropped))
    for task, own in trial.items():
        ahead = [other[task] for other in others if other[task].mean > own.mean]
        if len(ahead) < kept:
            return False
        margins = (
            other.mean - own.mean > 1.000001 * np.hypot(other.error, own.error) for other in ahead
        )
        if not any(margins):
            return False
    return True
