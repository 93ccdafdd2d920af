"""Starts a Ray that stays on this machine."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

_QUIET = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}

# The API server asks cloud metadata addresses where it runs, even with the dashboard and usage
# reports off, and no setting stops it. One machine needs neither it nor the autoscaler's monitor.
_UNNEEDED = ("start_api_server", "start_monitor")


def start_quiet_ray(cpus: int | None = None, **options: Any) -> None:
    """Start a local Ray that listens on loopback only and contacts no other address.

    Does nothing if Ray is already running. `options` go to `ray.init`.
    """
    import ray
    from ray._private import node, ray_constants, services

    if ray.is_initialized():
        return
    python_for = services._build_python_executable_command_memory_profileable

    def tie_agents(component: str, *args: Any, **kwargs: Any) -> list[str]:
        tie = [str(Path(__file__).with_name("raylet_child.py"))] * component.endswith("_agent")
        return python_for(component, *args, **kwargs) + tie

    with ExitStack() as stack:
        if os.name == "posix":
            stack.enter_context(patch.object(services, python_for.__name__, tie_agents))
        stack.enter_context(patch.dict(os.environ, _QUIET))  # for the processes that Ray starts
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        for method in _UNNEEDED:
            stack.enter_context(patch.object(node.Node, method))
        if options.get("log_to_driver") is False:
            stack.enter_context(patch.object(node.Node, "start_log_monitor"))
        defaults = {"include_dashboard": False, "logging_level": logging.ERROR}
        ray.init(address="local", num_cpus=cpus, **defaults | options)
