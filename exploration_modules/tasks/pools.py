"""envpool's C++ tasks behind the vector interface."""

import json
import math
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from exploration_modules.settings import suggestion
from exploration_modules.tasks.base import Source, Step, TaskInfo, VectorEnv
from exploration_modules.tasks.cells import space_cells

_OURS_TO_SET = frozenset({
    "num_envs", "batch_size", "num_threads", "max_num_players", "thread_affinity_offset",
    "seed", "env_seed", "base_path", "gym_reset_return_info",
})  # fmt: skip
_BOOKKEEPING = ("info:env_id", "info:players.env_id")
_LARGEST_INFO = 256
MUJOCO_BYTES = 16 * 2**20
"""The most memory that one MuJoCo environment was measured to take."""
TRIAL_SECONDS = 20
_TRIAL = """
import json, resource, sys, envpool
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
pool = envpool.make_gymnasium(sys.argv[1], **json.loads(sys.argv[2]))
for _ in range(8):
    pool.reset()
if pool.render_mode:
    pool.render()
"""


def pool_families() -> dict[str, str]:
    """Return the family (`minigrid`, `atari`, ...) of each envpool id. Imports envpool: 0.4 s."""
    from envpool.registration import registry

    return {name: entry[0].removeprefix("envpool.") for name, entry in registry.specs.items()}


def open_pool(
    task_id: str, options: Mapping[str, Any], seeds: Sequence[int], render: bool = False
) -> Any:
    """Return an envpool pool on one thread, with one seed for each environment."""
    import envpool

    return envpool.make_gymnasium(
        task_id,
        num_envs=len(seeds),
        num_threads=1,
        seed=[seed % 2**31 for seed in seeds],
        render_mode="rgb_array" if render else None,
        **options,
    )


def check_options(task_id: str, options: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Raise ValueError unless the task runs with these options, of which the user gave `given`."""
    import envpool

    if not given:
        return
    config = envpool.make_spec(task_id).config._asdict()
    valid = sorted(config.keys() - _OURS_TO_SET)
    for name, value in given.items():
        if name not in valid:
            raise ValueError(f"unknown keyword argument {name!r}; {suggestion(name, valid)}")
        kind = type(config[name])
        if not isinstance(value, {float: (int, float), tuple: (list, tuple)}.get(kind, kind)):
            raise ValueError(f"{name} should be like {config[name]!r}, got {value!r}")
    if given.get("max_episode_steps", 1) < 1:
        raise ValueError("max_episode_steps must be at least 1")
    if given.keys() - {"max_episode_steps"}:
        _try_apart(task_id, options, "with these keyword arguments")


def _try_apart(task_id: str, options: Mapping[str, Any], doing: str) -> None:
    """Start the task in another process: where it fails, envpool aborts or loops for ever."""
    command = [sys.executable, "-P", "-c", _TRIAL, task_id, json.dumps(dict(options))]
    try:
        with tempfile.TemporaryDirectory() as scratch:  # MuJoCo and ViZDoom leave files behind
            trial = subprocess.run(
                command,
                input="",
                capture_output=True,
                text=True,
                timeout=TRIAL_SECONDS,
                cwd=scratch,
            )
    except subprocess.TimeoutExpired:
        raise ValueError(
            f"envpool could not start an episode in {TRIAL_SECONDS} s {doing}"
        ) from None
    if trial.returncode:
        lines = (trial.stdout + trial.stderr).strip().splitlines() or [f"status {trial.returncode}"]
        cause = next((line for line in lines if "failed:" in line or "ERROR" in line), lines[-1])
        raise ValueError(f"envpool fails {doing}: {cause.rpartition('] ')[2].strip()}")


def _info_name(key: str) -> str:
    return "success" if key == "info:is_success" else key.removeprefix("info:")


class PoolEnv(VectorEnv):
    """Calls the pool's C++ methods directly: its Python layer costs as much as five steps."""

    def __init__(self, pool: Any, info_keys: Sequence[str] = ()) -> None:
        self._pool = pool
        self.num_envs = len(pool)
        self._ids = pool.all_env_ids
        self._action_type = pool.spec._action_spec[-1][0]
        self._at = {key: index for index, key in enumerate(pool._state_keys)}
        self._observed = {key[4:]: at for key, at in self._at.items() if key.startswith("obs")}
        named = {_info_name(key): at for key, at in self._at.items() if key.startswith("info:")}
        self._infos = {key: named[key] for key in info_keys}

    def observe(self, arrays: list[NDArray[Any]]) -> Any:
        """Return the observations among the arrays that the pool gave."""
        if len(self._observed) == 1:
            return arrays[next(iter(self._observed.values()))]
        return {key: arrays[index] for key, index in self._observed.items()}

    def reset(self) -> Any:
        self._pool._reset(self._ids)
        return self.observe(self._pool._recv())

    def step(self, actions: NDArray[Any]) -> Step:
        self._check_count(actions)
        self._pool._send([self._ids, self._ids, np.array(actions, self._action_type, order="C")])
        arrays, at = self._pool._recv(), self._at
        truncated = arrays[at["trunc"]]
        return Step(
            self.observe(arrays),
            arrays[at["reward"]],
            arrays[at["done"]] > truncated,
            truncated,
            {key: arrays[index] for key, index in self._infos.items()},
        )

    def render(self) -> NDArray[np.uint8]:
        return self._pool.render()[0]

    def close(self) -> None:
        self._pool = None  # a pool's thread ends when the pool is collected


def _true_bounds(space: Any) -> Any:
    """Return the space with infinity where envpool writes the least and greatest positive float."""
    if not isinstance(space, spaces.Box) or space.low.dtype.kind != "f":
        return space
    limits = np.finfo(space.low.dtype)
    low = np.where((space.low == limits.tiny) | (space.low == limits.min), -np.inf, space.low)
    high = np.where(space.high == limits.max, np.inf, space.high)
    return spaces.Box(low, high, dtype=space.low.dtype.type)


def pool_source(task_id: str, given: Mapping[str, Any], **defaults: Any) -> Source:
    """Return any single-player envpool task, with the observations that envpool gives."""
    options = {**defaults, **given}
    check_options(task_id, options, given)
    try:
        pool = open_pool(task_id, options, [0])
    except ImportError as error:  # some families need a system library
        raise ValueError(str(error)) from error
    mujoco = pool_families()[task_id].startswith("mujoco")
    with warnings.catch_warnings(action="ignore"):  # about the precision of envpool's own bounds
        observation_space, action_space = pool.observation_space, pool.action_space
    if pool.config["max_num_players"] > 1 or len(pool._action_keys) > 3:
        raise ValueError("tasks with several players or several named actions are not supported")
    if isinstance(observation_space, spaces.Dict):
        parts = {key: _true_bounds(part) for key, part in observation_space.items()}
        if any(isinstance(part, spaces.Dict) for part in parts.values()):
            raise ValueError("envpool tasks with nested observations are not supported")
        observation_space = spaces.Dict(parts) if len(parts) > 1 else parts.popitem()[1]
    observation_space = _true_bounds(observation_space)
    info_keys = tuple(
        _info_name(key)
        for key, spec in pool.spec.state_array_spec.items()
        if key.startswith("info:")
        and key not in _BOOKKEEPING
        and abs(math.prod(spec.shape)) <= _LARGEST_INFO
    )
    limit = pool.config["max_episode_steps"]
    info = TaskInfo(
        observation_space,
        action_space,
        space_cells(observation_space),
        solved=pool.config.get("reward_threshold") or None,
        max_steps=limit if 0 < limit < 2**31 - 1 else None,
        info_keys=info_keys,
        env_bytes=MUJOCO_BYTES * mujoco,
    )

    def vector(seeds: Sequence[int], render: bool) -> PoolEnv:
        if render and mujoco:
            _try_apart(
                task_id, {**options, "render_mode": "rgb_array"}, "when it draws with OpenGL"
            )
        return PoolEnv(open_pool(task_id, options, seeds, render), info_keys)

    return Source(info, vector)


def atari(task_id: str, options: Mapping[str, Any]) -> Source:
    """Four grey 84 x 84 frames, four frames a step, sticky actions and unclipped rewards."""
    return pool_source(task_id, options, repeat_action_probability=0.25)
