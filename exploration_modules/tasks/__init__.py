"""Sparse-reward tasks, and one vector-env interface over ours, envpool's and Gymnasium's."""

from exploration_modules.tasks.base import Cells, Step, TaskInfo, TaskSpec, VectorEnv, WrapperSpec
from exploration_modules.tasks.catalogue import TASKS
from exploration_modules.tasks.registry import (
    describe,
    make_env,
    make_vector_env,
    only_known_here,
    register_tasks,
)
from exploration_modules.tasks.wrappers import WRAPPERS

__all__ = [
    "TASKS",
    "WRAPPERS",
    "Cells",
    "Step",
    "TaskInfo",
    "TaskSpec",
    "VectorEnv",
    "WrapperSpec",
    "describe",
    "make_env",
    "make_vector_env",
    "only_known_here",
    "register_tasks",
]
