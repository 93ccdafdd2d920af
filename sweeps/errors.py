"""Errors that reach the user as a message, not as a traceback."""


class InputError(ValueError):
    """Bad input, found before anything was started. The command exits with status 2."""


class SweepStopped(RuntimeError):
    """The sweep could not go on. What had finished is stored, and the same command continues."""
