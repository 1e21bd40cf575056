"""Analyzes the worklist's new studies in the background, one at a time."""

from collections.abc import Iterable
from functools import partial

from PySide6.QtCore import QObject

from ecgwin.services.background_analysis import assess_study
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import Task


class AnalysisQueue(QObject):
    def __init__(self, context: AppContext, parent: QObject) -> None:
        super().__init__(parent)
        self._context = context
        self._task: Task | None = None
        self._attempted_ids: set[int] = set()
        self._is_closed = False
        self.current_id: int | None = None
        self.errors: dict[int, str] = {}
        """Why each study could not be analyzed. It is tried again only on request."""
        context.closing.connect(self._close)

    def start_next(self) -> None:
        if self._task or self._is_closed:
            return
        if pending_ids := self._list_pending():
            self.current_id = pending_ids[0]
            self._attempted_ids.add(self.current_id)
            remaining_text = f" ({len(pending_ids) - 1:,} more to go)" * (len(pending_ids) > 1)
            self._task = self._context.tasks.start(
                f"Analyzing recording {self.current_id}{remaining_text}",
                partial(assess_study, self._context.store, self.current_id),
                on_error=partial(self._record_error, self.current_id),
            )
            self._task.finished.connect(self._on_task_finished)

    def retry_studies(self, recording_ids: Iterable[int]) -> None:
        for recording_id in recording_ids:
            self._attempted_ids.discard(recording_id)
            self.errors.pop(recording_id, None)
        self.start_next()

    def _list_pending(self) -> list[int]:
        return [key for key in self._context.store.worklist.list_unassessed() if key not in self._attempted_ids]

    def _record_error(self, recording_id: int, error: Exception) -> None:
        self.errors[recording_id] = str(error)

    def _on_task_finished(self) -> None:
        task, self._task, self.current_id = self._task, None, None
        if self._is_closed:
            return
        if task and task.cancelled:
            self._attempted_ids.update(self._list_pending())
        self.start_next()
        self._context.records_changed.emit()

    def _close(self) -> None:
        self._is_closed = True
