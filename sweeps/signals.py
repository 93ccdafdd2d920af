"""Turns Ctrl-C and SIGTERM into an orderly stop."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.number = number
        self.exit_status = 128 + number


def abort(interruption: Interrupted) -> None:
    raise interruption


@contextmanager
def on_signal(first: Callable[[Interrupted], None]) -> Iterator[None]:
    """Call `first` at the first SIGINT or SIGTERM; any later one raises Interrupted at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    reaction = first

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal reaction
        react, reaction = reaction, abort
        react(Interrupted(number))

    def send_again(ignored: Any) -> None:
        # Python drops what is raised inside a finaliser, and a signal can land in one.
        if isinstance(ignored.exc_value, Interrupted):
            threading.Timer(0.01, os.kill, (os.getpid(), ignored.exc_value.number)).start()
        else:
            report(ignored)

    report, sys.unraisablehook = sys.unraisablehook, send_again
    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        sys.unraisablehook = report
