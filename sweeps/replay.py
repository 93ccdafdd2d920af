"""Plays a stored policy and films it. Nothing that a folder names is imported unasked."""

import io
import math
import shlex
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from PIL import Image

from exploration_modules.seeding import derive_seeds
from exploration_modules.settings import suggestion
from exploration_modules.tasks import TaskSpec, describe, make_env
from exploration_modules.tasks.checking import blaming
from exploration_modules.training import RunSetup
from sweeps.errors import InputError
from sweeps.records import RunRecord
from sweeps.result import SweepResult
from sweeps.store import Folder

_SMALLEST_SIDE, _LARGEST_SIDE = 240, 512
_PAUSE_MS = 700
_MOST_FRAMES = 2000


@dataclass(frozen=True)
class Film:
    gif: bytes
    returns: list[float]
    """Of each episode shown. The last may have been cut short."""
    cut_short: bool


def find_run(folder: Folder, run_id: str) -> RunRecord:
    """Return the run whose id is, or starts with, `run_id`."""
    folder.require_manifest()
    matches = [stored for stored in folder.run_ids() if stored.startswith(run_id)]
    run = folder.read_run(matches[0]) if len(matches) == 1 else None
    if run is None:
        raise InputError(f"{len(matches) or 'no'} run ids start with {run_id!r}; see runs.csv")
    return run


def typical_winner(folder: Folder, task: str | None, method: str | None) -> tuple[RunRecord, str]:
    """Return the median run of the winning setting with the best mean return, and its label."""
    result = SweepResult(folder)
    runs = result.runs
    for column, name in ("task", task), ("method", method):
        names = [entry["name"] for entry in result.sweep[f"{column}s"]]
        if name is not None and name not in names:
            raise InputError(f"the sweep has no {column} {name!r}; {suggestion(name, names)}")
        runs = runs if name is None else runs[runs[column] == name]
    runs = runs[runs["run_id"].isin(folder.names("policies", ".npz"))]
    if runs.empty:
        raise InputError("no such run has stored a policy; finished runs of algorithm ppo do")
    runs = runs[runs["task"] == runs["task"].iloc[0]]
    for preferred in runs["winner"], runs["phase"] == "confirm":
        if preferred[runs.index].any():
            runs = runs[preferred[runs.index]]
    best = runs.groupby("trial_id", sort=False)["final_return"].mean().idxmax()
    runs = runs[runs["trial_id"] == best].sort_values("final_return", kind="stable")
    row = runs.iloc[len(runs) // 2]
    label = f"{row['method']!r} on {row['task']!r}, the median run of {len(runs)}"
    return result.records[row["run_id"]], label


def film(
    folder: Folder,
    run: RunRecord,
    *,
    episodes: int = 3,
    max_steps: int = 600,
    greedy: bool = False,
    seed: int = 0,
    fps: float | None = None,
    allowed: Collection[str] = (),
    home: Path = Path(),
) -> Film:
    """Film a run's policy on new episodes.

    A task or wrapper named `module:Name` is used only if it is in `allowed`, and is then imported
    from `home` or from the installed packages.
    """
    arrays = folder.read_policy(run.run_id)
    if arrays is None:
        raise InputError(f"run {run.run_id} stored no policy; finished runs of algorithm ppo do")
    try:
        spec = TaskSpec(**run.task)
        with _own_code(spec, allowed, home.resolve(), folder):
            policy = _load_policy(arrays, run, spec)
            with blaming("building the task for rendering"):
                env = make_env(spec, derive_seeds(seed, "replay")[0], render=True)
            with env:
                fps = fps or _natural_fps(spec, env)
                return _play(env, lambda seen: policy(seen, greedy), episodes, max_steps, fps)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"cannot replay run {run.run_id}: {error}") from error


def _references(value: Any) -> Iterator[str]:
    """Yield whatever could name a module, in keyword arguments too."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _references(item)
    elif isinstance(value, str) and ":" in value:
        backend, _, name = value.rpartition(":")
        if backend != "envpool" and not (backend == "gymnasium" and name in gymnasium.registry):
            yield value


@contextmanager
def _own_code(
    spec: TaskSpec, allowed: Collection[str], home: Path, folder: Folder
) -> Iterator[None]:
    references = list(dict.fromkeys(_references(spec.model_dump())))
    if not set(references) <= set(allowed):
        options = ascii(" ".join(f"--allow {shlex.quote(name)}" for name in references))[1:-1]
        raise InputError(
            f"this run's task is {spec.model_dump(exclude_defaults=True)!a}. Building it runs the "
            f"code that it names. If you trust that code and those arguments, add: {options}"
        )
    for reference in references:
        stem = home.joinpath(*reference.rpartition(":")[0].removesuffix(".py").split("."))
        places = (home, stem, Path(f"{stem}.py"))
        if folder.path and any(p.resolve().is_relative_to(folder.path.resolve()) for p in places):
            raise InputError(
                "code is never imported from inside the sweep folder; "
                "give --from the folder of your own copy"
            )
    if references:
        sys.path.insert(0, str(home))
    try:
        yield
    finally:
        if references:
            sys.path.remove(str(home))


def _load_policy(arrays: Any, run: RunRecord, spec: TaskSpec) -> Callable[[Any, bool], Any]:
    describe(spec)  # a task's own mistakes come first, and as they are
    from exploration_modules.rllib.ppo.policy import load_policy

    agent = {
        name.removeprefix("agent."): value
        for name, value in run.settings.items()
        if name.startswith("agent.") and name != "agent.algorithm"
    }
    try:
        return load_policy(arrays, RunSetup(spec, run.seed, run.budget, agent=agent))
    except (ValueError, KeyError) as error:
        raise ValueError(f"its policy does not fit the task as it is now ({error})") from error


def _natural_fps(spec: TaskSpec, env: gymnasium.Env[Any, Any]) -> float:
    """Moves from square to square need longer to follow than smooth motion does."""
    by_squares = describe(spec).cells.map_labels[0] in ("column", "state")
    return 6 if by_squares else min(env.metadata.get("render_fps") or 30, 50)


def _frame(env: gymnasium.Env[Any, Any]) -> Image.Image:
    with blaming("render()"):
        pixels = np.asarray(env.render())
    if pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or pixels.dtype != np.uint8:
        raise ValueError("with render_mode='rgb_array', render() must return an RGB uint8 array")
    image = Image.fromarray(pixels[..., :3])
    zoom = math.ceil(_SMALLEST_SIDE / max(image.size))
    image = image.resize((image.width * zoom, image.height * zoom), Image.Resampling.NEAREST)
    image.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    return image.quantize(method=Image.Quantize.FASTOCTREE)


def _play(
    env: gymnasium.Env[Any, Any],
    act: Callable[[Any], Any],
    episodes: int,
    max_steps: int,
    fps: float,
) -> Film:
    stride = math.ceil(max_steps / _MOST_FRAMES)
    frames: list[Image.Image] = []
    durations: list[float] = []
    returns: list[float] = []
    ended = True
    for step in range(max_steps):
        if ended:
            if len(returns) == episodes:
                break
            observation, _ = env.reset()
            returns.append(0.0)
            frames.append(_frame(env))
            durations.append(1000 / fps)
        observation, reward, terminated, truncated, _ = env.step(act(observation))
        returns[-1] += float(reward)
        ended = terminated or truncated
        if ended or step % stride == 0:
            frames.append(_frame(env))
            durations.append(_PAUSE_MS if ended else 1000 / fps)
    gif = io.BytesIO()
    frames[0].save(gif, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return Film(gif.getvalue(), returns, cut_short=not ended)
