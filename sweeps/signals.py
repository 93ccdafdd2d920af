"""Turns Ctrl-C and SIGTERM into an orderly stop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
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

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
