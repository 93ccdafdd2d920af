"""Forms packs from waiting jobs."""

import math
from collections import deque
from collections.abc import Hashable, Iterable

from sweeps.work import Job


class PackQueue:
    def __init__(self) -> None:
        self._by_shape: dict[Hashable, deque[Job]] = {}
        self._singles: deque[Job] = deque()

    def __len__(self) -> int:
        return len(self._singles) + sum(map(len, self._by_shape.values()))

    def full_packs(self) -> float:
        """Return how many packs of the largest allowed size the waiting jobs would fill."""
        groups = self._by_shape.values()
        return len(self._singles) + sum(len(jobs) / jobs[0].pack_limit for jobs in groups)

    def add(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            self._by_shape.setdefault(job.shape, deque()).append(job)

    def add_singly(self, jobs: Iterable[Job]) -> None:
        """Queue jobs that must each train alone, ahead of the others."""
        self._singles.extend(jobs)

    def remove(self, run_ids: set[str]) -> None:
        self._singles = deque(job for job in self._singles if job.run_id not in run_ids)
        groups, self._by_shape = self._by_shape.values(), {}
        self.add(job for jobs in groups for job in jobs if job.run_id not in run_ids)

    def take(self, workers: int, in_training: float) -> list[Job]:
        """Return the next pack, given how many runs' worth of training is left in other packs.

        Large packs are the fastest, but none takes more than one worker's share of what is left,
        so that the workers finish together.
        """
        if self._singles:
            return [self._singles.popleft()]
        if not self._by_shape:
            return []
        share = math.ceil((len(self) + in_training) / workers)
        shape = next(iter(self._by_shape))
        jobs = self._by_shape.pop(shape)
        size = min(len(jobs), jobs[0].pack_limit, share)
        if jobs[0].rungs:
            size = _whole_trials(jobs, size)
        pack = [jobs.popleft() for _ in range(size)]
        if jobs:
            self._by_shape[shape] = jobs  # now last, so that shapes take turns
        return pack


def _whole_trials(jobs: deque[Job], size: int) -> int:
    """Shrink a pack to end where a trial ends: pruning must wait for a trial's last seed."""
    for end in range(size, 0, -1):
        if end == len(jobs) or jobs[end].blank.settings != jobs[end - 1].blank.settings:
            return end
    return size
