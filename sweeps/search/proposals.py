"""Which points of a method's space get tried."""

import itertools
import json
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import optuna
from optuna import distributions
from optuna.trial import TrialState

from exploration_modules.seeding import derive_seeds
from sweeps.spec.resolved import Dimension, Point

Space = Mapping[str, Dimension]

_TRIES_FOR_A_NEW_POINT = 8


def point_key(point: Point) -> str:
    return json.dumps(point, sort_keys=True)


def contains(space: Space, point: Point) -> bool:
    return point.keys() == space.keys() and all(
        point[name] in dimension.values
        if dimension.kind == "choice"
        else isinstance(point[name], int if dimension.kind == "int" else int | float)
        and dimension.values[0] <= point[name] <= dimension.values[1]
        for name, dimension in space.items()
    )


def grid_points(space: Space) -> list[Point]:
    """Return every point once. Optuna's own grid sampler repeats points when it is used up."""
    axes = [dimension.options or () for dimension in space.values()]
    return [dict(zip(space, values, strict=True)) for values in itertools.product(*axes)]


def random_points(space: Space, seed: int) -> Iterator[Point]:
    """Yield distinct points, always in the same order, so that more trials only add to them."""
    with quiet_optuna():
        sampler = optuna.samplers.RandomSampler(derive_seeds(seed, "random search")[0])
        study = optuna.create_study(sampler=sampler)
    seen: set[str] = set()
    limit = math.prod(dimension.size for dimension in space.values())
    while len(seen) < limit:
        point = _from_params(space, study.ask(to_distributions(space)).params)
        if point_key(point) not in seen:
            seen.add(point_key(point))
            yield point


def startup_trials(trials: int) -> int:
    """Return how many trials TPE draws at random before it trusts its model."""
    return int(np.clip(trials // 3, 3, 10))


def tpe_point(
    space: Space, history: Sequence[tuple[Point, float | None]], trials: int, seed: int
) -> Point:
    """Return a new point, given the merit of each earlier one (None while it runs).

    The study is rebuilt for each proposal: ranks shift as trials end, and a resumed sweep then
    needs nothing but its stored trials.
    """
    tried = {point_key(point) for point, _ in history}
    if sum(merit is not None for _, merit in history) >= startup_trials(trials):
        with quiet_optuna():
            sampler = optuna.samplers.TPESampler(
                seed=derive_seeds(seed, f"tpe {len(history)}")[0],
                n_startup_trials=0,
                multivariate=True,
                constant_liar=True,
            )
            study = optuna.create_study(direction="maximize", sampler=sampler)
            for point, merit in history:
                state = TrialState.RUNNING if merit is None else TrialState.COMPLETE
                study.add_trial(to_trial(space, point, state, merit))
            for _ in range(_TRIES_FOR_A_NEW_POINT):
                point = _from_params(space, study.ask(to_distributions(space)).params)
                if point_key(point) not in tried:
                    return point
    return next(point for point in random_points(space, seed) if point_key(point) not in tried)


def to_distributions(space: Space) -> dict[str, distributions.BaseDistribution]:
    return {name: _to_distribution(dimension) for name, dimension in space.items()}


def _to_distribution(dimension: Dimension) -> distributions.BaseDistribution:
    if dimension.kind == "choice":
        return distributions.CategoricalDistribution([_label(value) for value in dimension.values])
    low, high = dimension.values
    if dimension.kind == "int":
        return distributions.IntDistribution(low, high)
    return distributions.FloatDistribution(low, high, log=dimension.kind == "log")


def to_trial(
    space: Space, point: Point, state: TrialState, value: float | None, **notes: Any
) -> optuna.trial.FrozenTrial:
    return optuna.trial.create_trial(
        state=state,
        value=value,
        params={name: _label(setting) for name, setting in point.items()},
        distributions=to_distributions(space),
        user_attrs=notes,
    )


def _label(value: Any) -> Any:
    """Optuna's choices must be scalars, so a list such as `hidden` goes as its JSON text."""
    return json.dumps(value) if isinstance(value, list | tuple | dict) else value


def _from_params(space: Space, params: Mapping[str, Any]) -> Point:
    return {
        name: next(value for value in dimension.values if _label(value) == params[name])
        if dimension.kind == "choice"
        else params[name]
        for name, dimension in space.items()
    }


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
