"""Background tasks, run off the GUI thread."""

import sys
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Cancelled, Progress

_MIN_PROGRESS_STEP = 0.002

type _Job = tuple[str, Callable[[Progress], Any], Callable[[Any], object], Callable[[Exception], object]]


class Task(QObject):
    """One background operation. Its callbacks run on the GUI thread, and never after `cancel`."""

    progress_changed = Signal(float)
    finished = Signal()
    """Emitted last, after success, failure or cancellation."""
    _ended = Signal()

    def __init__(
        self,
        title: str,
        operation: Callable[[Progress], Any],
        on_success: Callable[[Any], object] | None,
        on_error: Callable[[Exception], object],
        quiet: bool,
    ) -> None:
        super().__init__()
        self.title, self.quiet = title, quiet
        self.fraction = 0.0
        self.cancelled = False
        self._operation, self._on_success, self._on_error = operation, on_success, on_error
        self._result: Any = None
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="task", daemon=True)
        self._ended.connect(self._dispatch_result, Qt.ConnectionType.QueuedConnection)

    def start(self) -> None:
        self._thread.start()

    def cancel(self) -> None:
        """Request cancellation, which takes effect at the next progress report."""
        self.cancelled = True

    def wait_until_finished(self) -> None:
        self._thread.join()

    def _report_progress(self, fraction: float) -> None:
        if self.cancelled:
            raise Cancelled
        if abs(fraction - self.fraction) >= _MIN_PROGRESS_STEP:
            self.fraction = fraction
            self.progress_changed.emit(fraction)

    def _run(self) -> None:
        try:
            self._result = self._operation(self._report_progress)
        except Cancelled:
            self.cancelled = True
        except Exception as error:
            self._error = error
        self._ended.emit()

    def _dispatch_result(self) -> None:
        self.wait_until_finished()
        result, error, self._result, self._error = self._result, self._error, None, None
        try:
            if isinstance(error, EcgError | OSError):
                if not self.cancelled:
                    self._on_error(error)
            elif error is not None:
                sys.excepthook(type(error), error, error.__traceback__)
            elif self._on_success and not self.cancelled:
                self._on_success(result)
        finally:
            self.finished.emit()


class TaskScheduler(QObject):
    """Starts and tracks background tasks. The status bar shows them and can cancel them."""

    changed = Signal()
    failed = Signal(str)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.running: list[Task] = []

    def start[Result](
        self,
        title: str,
        operation: Callable[[Progress], Result],
        on_success: Callable[[Result], object] | None = None,
        on_error: Callable[[Exception], object] | None = None,
        quiet: bool = False,
    ) -> Task:
        """Run `operation(progress)` on a thread and pass its result to `on_success`.

        An `EcgError` or `OSError` goes to `on_error`, or else a dialog. A `quiet` task shows no progress.
        """
        task = Task(title, operation, on_success, on_error or self.report_error, quiet)
        task.progress_changed.connect(self.changed)
        task.finished.connect(self._remove_finished_task)
        self.running.append(task)
        task.start()
        self.changed.emit()
        return task

    def report_error(self, error: Exception) -> None:
        self.failed.emit(str(error))

    def stop_all(self) -> None:
        for task in self.running:
            task.cancel()
        for task in self.running:
            task.wait_until_finished()

    def _remove_finished_task(self) -> None:
        self.running = [task for task in self.running if task is not self.sender()]
        self.changed.emit()


class TaskQueue(QObject):
    """Runs its jobs one at a time, in order. With `coalesce`, a new job replaces those that have not started."""

    def __init__(self, tasks: TaskScheduler, parent: QObject, coalesce: bool = True) -> None:
        super().__init__(parent)
        self._tasks = tasks
        self._running: Task | None = None
        self._pending: deque[_Job] = deque(maxlen=1 if coalesce else None)

    @property
    def has_pending_job(self) -> bool:
        """Whether another job was requested after the running one."""
        return bool(self._pending)

    @property
    def busy(self) -> bool:
        return self._running is not None

    def run[Result](
        self,
        operation: Callable[[Progress], Result],
        on_success: Callable[[Result], object],
        title: str = "",
        on_error: Callable[[Exception], object] | None = None,
    ) -> None:
        """Queue a job. One with a `title` shows its progress, and can be canceled."""
        self._pending.append((title, operation, on_success, on_error or self._tasks.report_error))
        if not self._running:
            self._start_next()

    def cancel(self) -> None:
        self._pending.clear()
        if self._running:
            self._running.cancel()

    def flush(self) -> None:
        """Block until every job has run, without calling `on_success`, so that closing loses no write."""
        if self._running:
            self._running.cancel()
            self._running.wait_until_finished()
        while self._pending:
            _, operation, _, on_error = self._pending.popleft()
            try:
                operation(lambda _: None)
            except (EcgError, OSError) as error:
                on_error(error)

    def _start_next(self) -> None:
        self._running = None
        if self._pending:
            job = self._pending.popleft()
            self._running = self._tasks.start(*job, quiet=not job[0])
            self._running.finished.connect(self._start_next)
