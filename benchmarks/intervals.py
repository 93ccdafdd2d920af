"""On mostly-zero scores: how often intervals cover the truth, and how often the verdict errs.

python -m benchmarks.intervals [REPEATS]
"""

import sys
from collections.abc import Callable, Sequence

import numpy as np

from sweeps.analysis import estimates
from sweeps.analysis.estimates import Estimate, Floats
from sweeps.analysis.ranks import rank_test, seeds_needed
from sweeps.analysis.verdict import Contest, Entrant, Finding, judge

SEEDS = (5, 10, 20)


def runs(rng: np.random.Generator, chance: float, seeds: int) -> tuple[Floats, Floats]:
    """Return scores and times to first reward, in budgets, of runs rewarded with this chance.

    A rewarded run scores uniformly between 0.5 and 1. The others score 0 and have infinite time.
    """
    times = rng.exponential(-1 / np.log1p(-chance), seeds)
    rewarded = times <= 1
    return rewarded * rng.uniform(0.5, 1, seeds), np.where(rewarded, times, np.inf)


def coverage(chance: float, seeds: int, repeats: int) -> dict[str, float]:
    """Return the share of repeats in which each 95% interval holds the true value."""
    rng, rival = np.random.default_rng(0), 0.1
    quantiles = (np.arange(100_000) + 0.5) / 100_000
    population = np.where(quantiles > 1 - chance, 1 - (1 - quantiles) / chance / 2, 0)
    statistics = {"mean": estimates.mean, "median": estimates.median, "IQM": estimates.iqm}
    truths = {name: float(statistic(population)) for name, statistic in statistics.items()}
    truths["P(better)"] = 0.5 + (chance - rival) / 2
    truths["solve rate"] = chance
    truths["median time"] = np.log(0.5) / np.log1p(-chance) if chance > 0.5 else np.inf
    covered = dict.fromkeys(truths, 0)
    for _ in range(repeats):
        (scores, times), (theirs, _) = runs(rng, chance, seeds), runs(rng, rival, seeds)
        found: dict[str, Estimate] = {
            name: estimates.bootstrap(statistic, [scores], rng)
            for name, statistic in statistics.items()
        }
        found["P(better)"] = estimates.probability_of_improvement([scores], [theirs], rng)
        found["solve rate"] = estimates.rate(int(np.count_nonzero(scores)), seeds)
        found["median time"] = estimates.median_time(times)
        for name, (_, low, high) in found.items():
            covered[name] += low <= truths[name] <= high
    return {name: count / repeats for name, count in covered.items()}


def findings(
    rng: np.random.Generator, chances: Sequence[float], seeds: int, tasks: int = 1
) -> list[Finding]:
    """Judge a sweep as the report does: the first method is the baseline."""
    drawn = [[runs(rng, chance, seeds) for _ in range(tasks)] for chance in chances]
    scopes = [[task] for task in range(tasks)] + [list(range(tasks))] * (tasks > 1)
    measures: list[Callable[[Floats, Floats], Floats]] = [
        lambda scores, times: scores,
        lambda scores, times: -np.minimum(times, 1),
    ]
    contests = [
        Contest(
            {
                str(method): Entrant([measure(*by_task[t]) for t in scope], ["0"] * (method > 0))
                for method, by_task in enumerate(drawn)
            },
            names_winner=measure is measures[0],
            weight=len(scope),
        )
        for scope in scopes
        for measure in measures
    ]
    return judge(contests)


def claim_rates(
    chances: Sequence[float], seeds: int, repeats: int, tasks: int = 1
) -> tuple[float, float]:
    """Return how often a sweep names any winner, and how often it makes any claim at all."""
    rng = np.random.default_rng(0)
    sweeps = [findings(rng, chances, seeds, tasks) for _ in range(repeats)]
    winners = [any(f.winner for f in sweep) for sweep in sweeps]
    claims = [any(f.winner or f.beat_baseline for f in sweep) for sweep in sweeps]
    return float(np.mean(winners)), float(np.mean(claims))


def power_at_advised_seeds(
    ours: float, theirs: float, level: float, repeats: int
) -> tuple[int, float]:
    """Return the seeds advised when the gap is known well, and how often that many find it."""
    rng = np.random.default_rng(0)
    seeds = int(seeds_needed([runs(rng, ours, 1000)[0]], [runs(rng, theirs, 1000)[0]], level))
    p_values = [
        rank_test([runs(rng, ours, seeds)[0]], [runs(rng, theirs, seeds)[0]])
        for _ in range(repeats)
    ]
    return seeds, float(np.mean(np.array(p_values) <= level))


def main(repeats: int) -> None:
    print("Coverage at 5 / 10 / 20 seeds")
    for chance in (0.1, 0.3, 0.7):
        by_seeds = [coverage(chance, seeds, repeats) for seeds in SEEDS]
        for name in by_seeds[0]:
            shares = " / ".join(f"{found[name]:.0%}" for found in by_seeds)
            print(f"  {chance:.0%} rewarded, {name}: {shares}", flush=True)
    print("A winner (any claim) at 5 / 10 / 20 seeds")
    for chances, tasks in (
        ([0.1] * 2, 1),
        ([0.3] * 2, 1),
        ([0.7] * 2, 1),
        ([0.3] * 5, 1),
        ([0.3] * 3, 3),
        ([0.1, 0.9, 0.9], 1),
        ([0.1, 0.9], 1),
        ([0.3, 0.7], 1),
    ):
        rates = (claim_rates(chances, seeds, repeats, tasks) for seeds in SEEDS)
        shares = " / ".join(f"{winner:.1%} ({claim:.1%})" for winner, claim in rates)
        print(f"  rewarded {chances} on {tasks} task(s): {shares}", flush=True)
    for ours, theirs in ((0.9, 0.1), (0.7, 0.3), (0.3, 0.1)):
        seeds, power = power_at_advised_seeds(ours, theirs, 0.01, repeats)
        print(f"{ours:.0%} against {theirs:.0%}: {seeds} seeds advised, which settle {power:.0%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
