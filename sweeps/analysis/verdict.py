"""Which methods beat the baseline and which one wins, with one 5% risk over all that is claimed.

Each method has, in each contest, a chain of up to two claims: it beats its baselines, and then, it
beats every rival. A claim needs every one of its rank tests to pass, so it costs one test's risk,
and so does the chain, which stops at its first failure. The chains share the risk by Holm's rule.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sweeps.analysis.estimates import Floats, wins
from sweeps.analysis.ranks import rank_test, seeds_needed

RISK = 0.05


@dataclass(frozen=True)
class Entrant:
    """One method in one contest."""

    scores: Sequence[Floats]
    """For each task, a score per seed: higher is better, and NaN a run that failed. Not all NaN."""
    baselines: Sequence[str] = ()
    """The entrants that it must beat to be said to beat the baseline."""
    picked_from: float = 1
    """How many settings these very scores were the best of; 1 for fresh seeds."""

    @property
    def failed(self) -> bool:
        return any(np.isnan(scores).any() for scores in self.scores)

    @property
    def at_best(self) -> list[Floats]:
        """Its scores as a rival: a run that failed might have been the best of all."""
        return [np.where(np.isnan(scores), np.inf, scores) for scores in self.scores]


@dataclass(frozen=True)
class Contest:
    """Methods compared by one measure, on one task or across several."""

    entrants: Mapping[str, Entrant]
    names_winner: bool = True
    """False if the methods are compared with their baselines only."""
    weight: float = 1.0
    """Its chains' share of the risk, relative to other contests'."""


@dataclass
class Finding:
    """What a contest showed."""

    winner: str | None = None
    beat_baseline: list[str] = field(default_factory=list)
    p_baseline: dict[str, float] = field(default_factory=dict)
    """Each method's p-value against its baselines, to be held against `level`."""
    level: float = 0.0
    """The p-value that a claim had to reach."""
    leader: str | None = None
    """The method without failed runs that does best against its closest rival."""
    runner_up: str | None = None
    seeds_to_win: float = math.inf
    """About how many seeds a method would show that the leader wins, if its lead is real."""
    seeds_to_beat_baseline: dict[str, float] = field(default_factory=dict)
    """The same for each method that has not been shown to beat its baselines."""


def _mean(contest: Contest, name: str) -> float:
    return float(np.nanmean(np.hstack(contest.entrants[name].scores)))


def _edge(contest: Contest, name: str, rival: str) -> float:
    pairs = zip(contest.entrants[name].scores, contest.entrants[rival].at_best, strict=True)
    return float(np.mean([wins(*pair).mean() for pair in pairs]))


def _behind(contest: Contest, name: str, rivals: Sequence[str]) -> bool:
    """Whether a rival's mean is higher: many narrow wins do not make up for a few collapses."""
    return max(_mean(contest, rival) for rival in rivals) > _mean(contest, name)


def _p_value(contest: Contest, name: str, rivals: Sequence[str]) -> float:
    entrant = contest.entrants[name]
    if entrant.failed or _behind(contest, name, rivals):
        return 1.0
    worst = max(rank_test(entrant.scores, contest.entrants[rival].at_best) for rival in rivals)
    return min(1.0, worst * entrant.picked_from)


def _seeds(contest: Contest, name: str, rivals: Sequence[str], level: float) -> float:
    if _behind(contest, name, rivals):
        return math.inf
    entrant = contest.entrants[name]
    needed = (seeds_needed(entrant.scores, contest.entrants[r].at_best, level) for r in rivals)
    return max(*needed, len(entrant.scores[0]) + 1)


def _rivals(contest: Contest, name: str) -> list[str]:
    return [rival for rival in contest.entrants if rival != name]


def _open(contest: Contest) -> tuple[Finding, dict[str, float]]:
    """Return the contest's p-values and leader, and the p-value that ends each of its chains."""
    finding = Finding()
    for name, entrant in contest.entrants.items():
        if entrant.baselines:
            finding.p_baseline[name] = _p_value(contest, name, entrant.baselines)
    sound = [name for name, entrant in contest.entrants.items() if not entrant.failed]
    if not contest.names_winner or len(contest.entrants) < 2:
        return finding, dict(finding.p_baseline)
    chains = dict.fromkeys(contest.entrants, 1.0)
    if sound:
        lag = {name: -_mean(contest, name) for name in contest.entrants}
        closest = {
            name: min((_edge(contest, name, r), lag[r], r) for r in _rivals(contest, name))
            for name in sound
        }
        leader = finding.leader = max(sound, key=lambda name: closest[name][0])
        finding.runner_up = closest[leader][-1]
        # Only the leader can rank above every rival, so the others need no test.
        chains[leader] = _p_value(contest, leader, _rivals(contest, leader))
    return finding, chains


def judge(contests: Sequence[Contest]) -> list[Finding]:
    """Return each contest's finding. The chance that any claim in any is false is at most RISK."""
    opened = [_open(contest) for contest in contests]
    chains = [
        (p_value / contest.weight, contest.weight)
        for contest, (_, ends) in zip(contests, opened, strict=True)
        for p_value in ends.values()
    ]
    undecided, unit = sum(weight for _, weight in chains), RISK
    for weighted_p, weight in sorted(chains):
        unit = RISK / undecided
        if weighted_p > unit:
            break
        undecided -= weight

    for contest, (finding, ends) in zip(contests, opened, strict=True):
        level = finding.level = min(RISK, unit * contest.weight)
        for name, p_value in finding.p_baseline.items():
            entrant = contest.entrants[name]
            if p_value <= level:
                finding.beat_baseline.append(name)
            elif not entrant.failed:
                needed = _seeds(contest, name, entrant.baselines, level)
                finding.seeds_to_beat_baseline[name] = needed
        if (leader := finding.leader) is not None:
            if ends[leader] <= level:
                finding.winner = leader
            else:
                finding.seeds_to_win = _seeds(contest, leader, _rivals(contest, leader), level)
    return [finding for finding, _ in opened]
