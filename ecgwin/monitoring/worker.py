"""The station's shared threads, and the queue of catalog writes."""

import logging
import threading
from collections.abc import Callable, Hashable

from ecgwin.core.errors import EcgError
from ecgwin.storage.database import StorageError

_log = logging.getLogger(__name__)


class Worker:
    """A thread that calls `run_round` every `interval_s`, and again at once while it returns True."""

    def __init__(self, name: str, interval_s: float, run_round: Callable[[], bool]) -> None:
        self._interval_s, self._run_round = interval_s, run_round
        self._wake_event, self._stop_event = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def request_round(self) -> None:
        self._wake_event.set()

    def stop(self, timeout_s: float | None = None) -> None:
        """Run a final round, and wait for it."""
        self._stop_event.set()
        self._wake_event.set()
        self._thread.join(timeout_s)

    def _run(self) -> None:
        is_stopping = has_backlog = False
        while has_backlog or not is_stopping:
            if not has_backlog:
                self._wake_event.wait(self._interval_s)
            self._wake_event.clear()
            is_stopping, has_backlog = self._stop_event.is_set(), False
            try:
                has_backlog = self._run_round()
            except Exception:
                _log.exception("A round of the %s thread failed", self._thread.name)


class JobQueue:
    """Catalog writes, run in order. A job that raises `StorageError` is retried, and blocks those after it.

    `error` holds the cause of the last failure, and is empty after a run without one.
    """

    def __init__(self) -> None:
        self.error, self.completed_count = "", 0
        self._lock = threading.Lock()
        self._jobs: dict[Hashable, Callable[[], object]] = {}

    @property
    def is_empty(self) -> bool:
        return not self._jobs

    def submit_job(self, job: Callable[[], object], key: Hashable = None) -> None:
        """Queue `job`. It replaces a pending job with the same `key`, which bounds the queue on a full disk."""
        with self._lock:
            self._jobs[object() if key is None else key] = job

    def run_pending(self) -> None:
        message = ""
        while self._jobs:
            with self._lock:
                key, job = next(iter(self._jobs.items()))
            try:
                job()
            except (StorageError, OSError) as error:
                message = str(error)
                break
            except Exception as error:
                _log.exception("A catalog write failed")
                message = str(error) if isinstance(error, EcgError) else type(error).__name__
            with self._lock:
                self.completed_count += 1
                if self._jobs[key] is job:
                    del self._jobs[key]
        self.error = message
