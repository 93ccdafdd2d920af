"""What every bonus must do, as checks that `explore check-bonus` and our own tests share."""

import copy
import math
import pickle
import random
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space

from exploration_modules.bonuses.base import Bonus
from exploration_modules.bonuses.encoders import Cells
from exploration_modules.bonuses.registry import make_bonus
from exploration_modules.bonuses.samples import draw, random_batch, tour
from exploration_modules.bonuses.tables import join
from exploration_modules.bonuses.transitions import Transitions
from exploration_modules.spaces import map_arrays


class Misbehaves(Exception):
    """A bonus failed a check."""


@dataclass(frozen=True)
class Subject:
    """A bonus, with the spaces and settings to check it on."""

    kind: type[Bonus]
    observation_space: Space[Any]
    action_space: Space[Any]
    settings: Mapping[str, Any] = field(default_factory=dict)
    infos: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The shape of each entry of infos that the bonus may read, besides those its settings name."""

    def make(self, seed: int = 0) -> Bonus:
        spaces = self.observation_space, self.action_space
        return make_bonus(self.kind, *spaces, seed=seed, total_steps=10**6, **self.settings)

    def batches(self, count: int = 3) -> list[Transitions]:
        """Return the same batches on every call; later ones revisit the states of the first."""
        rng = np.random.default_rng(0)
        whole = random_batch(self.observation_space, self.action_space, rng, (8 * count, 3))
        parts = [
            _map_batch(lambda a, i=i: a[8 * i : 8 * i + 8].copy(), whole) for i in range(count)
        ]
        return [self.with_infos(part) for part in parts]

    def with_infos(self, batch: Transitions) -> Transitions:
        """Add stand-ins for the infos: small integers that follow from the state arrived in."""
        named = [value for name, value in self.settings.items() if name.endswith("info") and value]
        shapes = {**dict.fromkeys(named, (3,)), **self.infos}
        if not shapes:
            return batch
        states = map_arrays(lambda a: a.reshape(-1, *a.shape[2:]), batch.next_observations)
        keys = Cells(self.observation_space, 20)(states)[:, None]
        infos = {}
        for name, shape in shapes.items():
            values = join(keys, np.arange(math.prod(shape))) % 5
            infos[name] = values.astype(np.int64).reshape(*batch.dones.shape, *shape)
        return replace(batch, infos=infos)


def _map_batch(function: Callable[..., Any], *batches: Transitions) -> Transitions:
    present = [{k: v for k, v in vars(batch).items() if v is not None} for batch in batches]
    return Transitions(**map_arrays(function, *present))


def _observe_all(bonus: Bonus, batches: list[Transitions]) -> list[Any]:
    return [np.array(bonus.observe(batch)) for batch in batches]


def _require_equal(first: Any, second: Any, problem: str) -> None:
    if not np.array_equal(first, second):
        gap = np.abs(np.subtract(first, second)).max()
        raise Misbehaves(f"{problem} (rewards differ by up to {gap:.3g})")


def shapes(subject: Subject) -> None:
    """Pays one finite number per step, for batches of any size, and leaves the batch alone."""
    bonus = subject.make()
    first, second, third = subject.batches()
    single = _map_batch(lambda array: array[:1, :1], first)
    empty = _map_batch(lambda array: array[:0], first)
    for batch in single, empty, second, _map_batch(lambda array: array[:, :2], third):
        untouched = pickle.dumps(batch)
        for method in bonus.score, bonus.observe:
            paid = np.asarray(method(batch))
            if paid.shape != batch.dones.shape:
                raise Misbehaves(f"paid shape {paid.shape} for a batch of {batch.dones.shape}")
            if not np.isfinite(paid).all():
                raise Misbehaves("paid a reward that is NaN or infinite")
        if pickle.dumps(batch) != untouched:
            raise Misbehaves("wrote to the arrays of the batch, which the agent learns from")


def invalid_steps(subject: Subject) -> None:
    """Neither pays for invalid steps nor learns from them."""
    batches = subject.batches()
    scrambled = []
    for batch in batches:
        assert batch.valid is not None
        filler, other = ~batch.valid, copy.deepcopy(batch)
        for name in "observations", "actions", "next_observations":
            map_arrays(lambda a, at=filler: a.__setitem__(at, a[0, 0]), getattr(other, name))
        scrambled += [replace(other, valid=np.zeros_like(filler)), other]
    paid = _observe_all(subject.make(), scrambled)
    if any(
        np.where(np.asarray(b.valid), 0, rewards).any()
        for rewards, b in zip(paid, scrambled, strict=True)
    ):
        raise Misbehaves("paid for a step that is not valid")
    _require_equal(paid[1::2], _observe_all(subject.make(), batches), "learned from invalid steps")


def _global_random_state() -> list[Any]:
    numpy_state = np.random.get_state()  # noqa: NPY002
    torch = sys.modules.get("torch")
    return [random.getstate(), pickle.dumps(numpy_state), torch and torch.get_rng_state().tolist()]


def seeding(subject: Subject) -> None:
    """Pays the same from the same seed, and draws nothing from global random generators."""
    first = _observe_all(subject.make(), subject.batches())
    before = _global_random_state()
    second = _observe_all(subject.make(), subject.batches())
    if _global_random_state() != before:
        raise Misbehaves(
            "used a global random generator, which other runs share; draw from self.rng, "
            "and build torch modules inside `with self.torch_rng():`"
        )
    _require_equal(first, second, "two bonuses with one seed disagree: is state shared?")


def copies(subject: Subject) -> None:
    """Copies what it keeps of a batch, whose arrays the agent reuses."""
    batches = [replace(batch, valid=None) for batch in subject.batches()]
    bonus, buffer, paid = subject.make(), copy.deepcopy(batches[0]), []
    for batch in batches:
        _map_batch(np.copyto, buffer, batch)
        paid += _observe_all(bonus, [buffer])
    _require_equal(paid, _observe_all(subject.make(), batches), "kept the caller's arrays")


def pure_score(subject: Subject) -> None:
    """Changes nothing in `score`."""
    bonus, batches, paid = subject.make(), subject.batches(), []
    for batch in batches:
        _require_equal(bonus.score(batches[-1]), bonus.score(batches[-1]), "scoring twice differs")
        paid += _observe_all(bonus, [batch])
    _require_equal(paid, _observe_all(subject.make(), batches), "scoring changed later rewards")


def restore(subject: Subject) -> None:
    """Goes on exactly from a pickled state, in a bonus made with another seed."""
    bonus, batches = subject.make(), subject.batches(4)
    _observe_all(bonus, batches[:2])
    state = bonus.state_dict()
    expected = _observe_all(bonus, batches[2:])
    try:
        state = pickle.loads(pickle.dumps(state))
    except Exception as error:  # pickle raises many kinds
        raise Misbehaves(f"its state cannot be pickled for a checkpoint: {error}") from error
    for other in subject.make(seed=1), bonus:
        other.load_state_dict(state)
        _require_equal(_observe_all(other, batches[2:]), expected, "the restored bonus differs")


def novelty(subject: Subject) -> None:
    """Pays less for states that it has seen many times than for new ones."""
    rng, count, envs = np.random.default_rng(0), 4, 2

    def circuit(part: tuple[float, float]) -> Callable[[int], Transitions]:
        states = draw(subject.observation_space, (count,), rng, part)
        actions = draw(subject.action_space, (count,), rng)
        route = np.arange(100)[:, None] + np.arange(envs)
        return lambda time: subject.with_infos(tour(states, actions, route[: time + 1] % count))

    familiar, new = circuit((0, 0.55)), circuit((0.45, 1))
    bonus = subject.make()
    # Most bonuses pass on the short first lesson; a density model of many entries needs more.
    for time, batches in (count, 30), (96, 3), (96, 10), (96, 30):
        _observe_all(bonus, [familiar(time)] * batches)
        old_pay, new_pay = (np.mean(bonus.score(batch(count))) for batch in (familiar, new))
        if old_pay < new_pay - 0.1 * abs(new_pay):
            return
    raise Misbehaves(
        f"after {bonus.steps_seen:,} steps among {count} states, those earn {old_pay:.3g} and new "
        f"ones {new_pay:.3g}; expected at least a tenth less"
    )


CHECKS: dict[str, Callable[[Subject], None]] = {
    "shapes": shapes,
    "seeding": seeding,
    "invalid steps": invalid_steps,
    "copies": copies,
    "score": pure_score,
    "restore": restore,
    "novelty": novelty,
}


def failures(subject: Subject) -> Iterator[tuple[str, str]]:
    """Run every check, and yield the name and the reason of each that fails."""
    for name, check in CHECKS.items():
        try:
            check(subject)
        except Misbehaves as error:
            yield name, str(error)
            if check is seeding:
                return  # the other checks compare two bonuses, and would all blame the wrong thing
        except Exception as error:  # a user's bonus can raise anything
            yield name, f"{type(error).__name__}: {error}{_place(error, subject.kind)}"
            if check is shapes:
                return


def _place(error: Exception, kind: type[Bonus]) -> str:
    """Return the last line of the bonus's own file that the error passed through."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    return f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
