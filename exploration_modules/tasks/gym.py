"""Importing this module registers the built-in tasks with Gymnasium.

So `gymnasium.make("exploration_modules.tasks.gym:SparseMountainCar-v0")` works in any process,
RLlib's remote env runners included.
"""

from exploration_modules.tasks.registry import register_tasks

register_tasks()
