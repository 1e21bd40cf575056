"""The callback that reports the progress of a long task and cancels it."""

from collections.abc import Callable


class Cancelled(Exception):
    """Raised by a progress callback to cancel the calling task."""


type Progress = Callable[[float], None]
"""Receives the completed fraction of a task, from 0 to 1. May raise `Cancelled`."""


def ignore_progress(fraction: float) -> None:
    """Discard a progress report. This is the default callback."""


def make_partial_progress(progress: Progress, completed: float, total: float, size: float = 1) -> Progress:
    """Return the callback for a subtask of `size` units that starts after `completed` of `total`."""
    return lambda fraction: progress((completed + fraction * size) / total)
