"""The status bar: the latest message, task progress, and the medical device notice."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QStatusBar, QWidget

from ecgwin.core.formatting import DEVICE_NOTICE
from ecgwin.ui.context import AppContext
from ecgwin.ui.model_notice import ModelNotice
from ecgwin.ui.tasks import Task
from ecgwin.ui.widgets.basics import add_action, create_action_button, create_label, create_row

MESSAGE_MS = 8000
_PROGRESS_STEPS = 1000


class StatusBar(QStatusBar):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._tasks = context.tasks
        self.message = create_label()
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.message.setIndent(10)
        self._message_timer = QTimer(self, singleShot=True, interval=MESSAGE_MS)
        self._message_timer.timeout.connect(self.message.clear)
        self._title, self._progress_bar, self._progress_widget = create_label(), QProgressBar(), QWidget()
        self._title.setMaximumWidth(420)
        self._progress_bar.setFixedWidth(150)
        self.cancel = add_action(
            self._progress_widget, "Cancel", "Ctrl+.", self._cancel_latest_task, "Cancel this work"
        )
        self._progress_widget.setLayout(
            create_row(self._title, self._progress_bar, create_action_button(self.cancel, "flat"))
        )
        notice = create_label(DEVICE_NOTICE, "muted")
        notice.setIndent(10)
        notice.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.addWidget(self.message, 1)
        self.model_notice = ModelNotice(context)
        self.addPermanentWidget(self.model_notice)
        self.addPermanentWidget(self._progress_widget)
        self.addPermanentWidget(notice)
        self.setSizeGripEnabled(False)
        self.setFixedHeight(26)
        self._progress_widget.hide()
        context.notified.connect(self._show_message)
        context.tasks.changed.connect(self._update_progress)

    def _show_message(self, text: str) -> None:
        self.message.setText(text)
        self._message_timer.start()

    def _get_visible_tasks(self) -> list[Task]:
        return [task for task in self._tasks.running if not task.quiet]

    def _update_progress(self) -> None:
        visible_tasks = self._get_visible_tasks()
        self._progress_widget.setVisible(bool(visible_tasks))
        if visible_tasks:
            task, other_count = visible_tasks[-1], len(visible_tasks) - 1
            title = "Canceling…" if task.cancelled else task.title
            self._title.setText(f"{title} (and {other_count} more)" if other_count else title)
            self._progress_bar.setMaximum(_PROGRESS_STEPS if task.fraction else 0)
            self._progress_bar.setValue(round(task.fraction * _PROGRESS_STEPS))

    def _cancel_latest_task(self) -> None:
        for task in self._get_visible_tasks()[-1:]:
            task.cancel()
        self._update_progress()
