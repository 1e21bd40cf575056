"""Prevents automatic sleep, during which no sample is read and no alarm sounds."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_log = logging.getLogger(__name__)


@contextmanager
def inhibit_sleep() -> Iterator[bool]:
    """Yield whether sleep is inhibited. A failure of the power manager never stops monitoring."""
    stack = ExitStack()
    try:
        from wakepy import keep

        is_inhibited = stack.enter_context(keep.running(on_fail="pass")).active
    except Exception:
        _log.exception("Inhibiting sleep failed")
        is_inhibited = False
    try:
        yield is_inhibited
    finally:
        try:
            stack.close()
        except Exception:
            _log.exception("Releasing the sleep inhibitor failed")
