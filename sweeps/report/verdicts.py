"""Puts a comparison's findings into plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from sweeps.analysis import estimates
from sweeps.analysis.verdict import Finding
from sweeps.report import words
from sweeps.report.comparisons import Comparison
from sweeps.report.entries import FINAL_RETURN, FIRST_REWARD, Measure

MOST_SEEDS = 1000
"""A gap that needs more seeds than this is called too small to settle."""


@dataclass
class Verdict:
    headline: str
    details: list[str] = field(default_factory=list)
    decided: bool = False
    """True if anything was shown."""


def verdict(comparison: Comparison) -> Verdict:
    if not comparison.scored:
        return Verdict("No results yet." if comparison.provisional else "No method has a result.")
    if comparison.provisional:
        return Verdict("No verdict yet: the sweep is unfinished.")
    decided = any(f.winner or f.beat_baseline for f in comparison.findings.values())
    details = [
        *_gains(comparison),
        *_what_would_settle(comparison),
        *_failures(comparison),
    ]
    return Verdict(_headline(comparison), details, decided)


def _headline(comparison: Comparison) -> str:
    label = comparison.objective.label
    if len(comparison.scored) == 1:
        return f"Only {comparison.scored[0]} has results, so there is nothing to compare."
    main = comparison.findings.get(comparison.objective, Finding())
    sooner = comparison.findings.get(FIRST_REWARD, Finding()).beat_baseline
    if main.winner:
        plain = comparison.is_baseline(main.winner)
        if plain and not all(map(comparison.is_baseline, comparison.scored)):
            return f"{main.winner} wins on {label}, without a bonus."
        return f"{main.winner} wins on {label}."
    if main.beat_baseline:
        gain = words.verb(main.beat_baseline, "beats", "beat")
        return f"{gain} the baseline on {label}; no single method is clearly best."
    if sooner:
        gain = words.verb(sooner, "finds", "find")
        return f"{gain} the reward sooner than the baseline; no winner on {label}."
    if not comparison.all_tie(comparison.objective):
        return f"No winner: no method is clearly best on {label}."
    if all(run.first_reward_step is None for task in comparison.tasks for run in task.all_runs):
        return "No winner: no run was ever rewarded."
    return f"No winner: every run has the same {label}."


def _figures(comparison: Comparison, measure: Measure, names: Sequence[str]) -> str:
    """Return the methods' typical value, or its range, such as "0.93 to 1.00"."""
    if measure.is_time and not comparison.across:
        times = sorted(comparison.median_time(measure, name).value for name in names)
        ends = [words.time_to(time, comparison.tasks[0].steps) for time in (times[0], times[-1])]
    else:
        means = {
            name: comparison.estimate(estimates.mean, measure, name).value
            for name in comparison.scored
        }
        places = words.decimals(list(means.values()))
        ends = [words.fixed(pick(means[name] for name in names), places) for pick in (min, max)]
    return " to ".join(dict.fromkeys(ends))


def _contrast(
    comparison: Comparison, measure: Measure, names: Sequence[str], rivals: Sequence[str]
) -> str:
    kind = "median step" if measure.is_time else f"mean {measure.label}"
    kind = "mean normalised score" if comparison.across else kind
    ours, theirs = (_figures(comparison, measure, side) for side in (names, rivals))
    return f"{kind} {ours}, against {theirs}"


def _gains(comparison: Comparison) -> Iterator[str]:
    """Give each claim's figures. Methods that the headline has just named are not listed again."""
    named: list[str] = []
    for measure, finding in comparison.findings.items():
        if finding.winner and finding.runner_up:
            named = [finding.winner]
            contrast = _contrast(comparison, measure, named, [finding.runner_up])
            yield f"It beats every other method: {contrast} for the closest, {finding.runner_up}."
        better = finding.beat_baseline
        if not better or better == [finding.winner]:
            continue
        baselines = list({other: None for name in better for other in comparison.baselines(name)})
        contrast = _contrast(comparison, measure, better, baselines)
        if not named:
            yield f"{words.capital(contrast)} for the baseline."
        elif measure == comparison.objective:
            yield f"{words.verb(better, 'beats', 'beat')} the baseline: {contrast}."
        else:
            again = "They also find" if better[1:] else "It also finds"
            subject = again if better == named else words.verb(better, "finds", "find")
            yield f"{subject} the reward sooner than the baseline: {contrast}."
        named = better


def _seeds(needed: float) -> int:
    """Round up to what the estimate can bear."""
    step = 1 if needed <= 12 else 5 if needed <= 50 else 10 if needed <= 200 else 50
    return int(-(-needed // step) * step)


def _lower(comparison: Comparison, name: str, other: str) -> bool:
    """Return whether one method's mean score is below another's."""
    own, others = (comparison.known_scores(comparison.objective, each) for each in (name, other))
    return bool(np.hstack(own).mean() < np.hstack(others).mean())


def _what_would_settle(comparison: Comparison) -> Iterator[str]:
    finding = comparison.findings.get(comparison.objective)
    if finding is None:
        return
    label = comparison.objective.label
    hopeful = {n: s for n, s in finding.seeds_to_beat_baseline.items() if s <= MOST_SEEDS}
    if hopeful:
        nearest = min(hopeful, key=hopeful.__getitem__)
        needed = _seeds(hopeful[nearest])
        alike = [name for name in hopeful if _seeds(hopeful[name]) == needed]
        yield (
            f"{words.verb(list(hopeful), 'is', 'are')} ahead of the baseline on {label}, "
            f"but luck could explain it. If the gap is real, about {needed} "
            "confirmation seeds would settle it"
            + ("." if len(alike) == len(hopeful) else f" for {words.listed(alike)}.")
        )
    others = [name for name in finding.seeds_to_beat_baseline if name not in hopeful]
    behind = [n for n in others if any(_lower(comparison, n, b) for b in comparison.baselines(n))]
    if behind:
        baselines = list({other: None for name in behind for other in comparison.baselines(name)})
        contrast = _contrast(comparison, comparison.objective, behind, baselines)
        yield f"{words.verb(behind, 'is', 'are')} behind the baseline in these runs: {contrast}."
    if level := [name for name in others if name not in behind]:
        gain = words.verb(level, "gains", "gain")
        yield f"{gain} little or nothing over the baseline on {label}."
    # A method that leads only its baseline has had its answer above.
    if not finding.winner and not (len(comparison.scored) == 2 and finding.leader in hopeful):
        yield from _first_place(comparison, finding)


def _first_place(comparison: Comparison, finding: Finding) -> Iterator[str]:
    leader, second, objective = finding.leader, finding.runner_up, comparison.objective
    if leader is None or second is None:
        return
    tied = [name for name in comparison.scored if comparison.all_tie(objective, [leader, name])]
    if any(entry.failed for entry in comparison.methods[second]):
        yield f"First place stays open, as the failed runs of {second} might have been the best."
    elif len(tied) > 1:
        faster = "" if objective != FINAL_RETURN else ", or the objective area_under_curve,"
        yield (
            f"{words.listed(tied)} score the same in every run, so more seeds are unlikely to "
            f"separate them. A harder task{faster} might."
        )
    elif _lower(comparison, leader, second):
        yield (
            f"First place stays open: {leader} wins more pairs of runs, "
            f"but {second} has the better mean."
        )
    elif finding.seeds_to_win > MOST_SEEDS:
        yield f"For first place, these runs give {leader} no lead over {second} to measure."
    else:
        yield (
            f"For first place, {leader} is ahead of {second}. If that lead is real, about "
            f"{_seeds(finding.seeds_to_win)} confirmation seeds would settle it."
        )


def _failures(comparison: Comparison) -> Iterator[str]:
    if absent := [name for name in comparison.methods if name not in comparison.scored]:
        yield f"Left out of the comparison: {words.verb(absent, 'has', 'have')} no result."
    for name in comparison.scored:
        entries = comparison.methods[name]
        if failed := sum(entry.failed for entry in entries):
            yield (
                f"{name} failed in {failed} of {sum(len(entry.runs) for entry in entries)} runs, "
                "so it cannot be named winner; its scores are those of the other runs."
            )


def standing(comparison: Comparison, name: str) -> list[str]:
    """Return a few words for each thing that was shown of a method, or that bars it."""
    main = comparison.findings.get(comparison.objective, Finding())
    sooner = comparison.findings.get(FIRST_REWARD, main)
    entries = comparison.methods[name]
    failed = sum(entry.failed for entry in entries)
    marks = {
        "winner": name == main.winner,
        "beats baseline": name in main.beat_baseline and name != main.winner,
        "rewarded sooner": sooner is not main and name in sooner.beat_baseline,
        f"{failed} failed": failed > 0,
        "no result": name not in comparison.scored and not failed,
        "optimistic": any(entry.optimistic for entry in entries),
    }
    return [mark for mark, holds in marks.items() if holds]


def caveats(comparisons: Sequence[Comparison]) -> list[str]:
    """Return what a reader must know before trusting any figure."""
    entries = [e for c in comparisons if not c.across for e in c.tasks[0].entries]
    lines = []
    if any(entry.optimistic and entry.provisional for entry in entries):
        lines.append(
            "Methods that are not yet confirmed show their best search trial so far. "
            "Those figures are optimistic."
        )
    if any(entry.optimistic and not entry.provisional for entry in entries):
        lines.append(
            "Confirmation is off, so the figures are optimistic: they come from the same runs "
            "that each method's setting was picked on. Set confirm.seeds to rerun the winners "
            "on fresh seeds."
        )
    return lines
