"""Retrains an outdated classifier head in the background, and says meanwhile which model is in use."""

import json
from html import escape

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QLabel

from ecgwin.core.progress import Progress
from ecgwin.services.model_registry import ModelRole, ModelVersion
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import Task
from ecgwin.ui.widgets.basics import escape_tooltip


class ModelNotice(QLabel):
    """A line of the status bar that stays for as long as the selected head is not the one in use."""

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._registry = context, context.models
        self._task: Task | None = None
        self._attempted_name: str | None = None
        self._unseen_version: ModelVersion | None = None
        self.setProperty("role", "warning")
        self.hide()
        self.linkActivated.connect(self._show_train)
        context.models_changed.connect(self._check_selected_head)
        # After the window has opened and the monitor has started.
        QTimer.singleShot(0, self, self._check_selected_head)

    def _check_selected_head(self) -> None:
        name, store = self._registry.get_name_to_retrain(), self._context.store
        if not self._task:
            if name and name != self._attempted_name:
                check_states = json.loads(self._context.settings.training_check_states.get())

                def retrain_head(progress: Progress) -> ModelVersion | None:
                    # Imported on the task's thread, so that the sweep does not stall.
                    from ecgwin.training.head_retraining import retrain_selected_head

                    return retrain_selected_head(store, check_states, progress)

                self._task = self._context.tasks.start(
                    f"Retraining {name}",
                    retrain_head,
                    self._set_unseen_version,
                    lambda error: self._context.notify(f"{name} could not be retrained: {error}"),
                )
                self._task.finished.connect(self._on_task_finished)
            self._attempted_name = name
        self._update_text()

    def _set_unseen_version(self, version: ModelVersion | None) -> None:
        self._unseen_version = version

    def _on_task_finished(self) -> None:
        self._task = None
        self._context.models_changed.emit()

    def _show_train(self) -> None:
        self._unseen_version = None
        self._context.show_workspace("train")
        self._update_text()

    def _update_text(self) -> None:
        name, version = self._registry.get_selected_name(ModelRole.READER), self._unseen_version
        reason = self._registry.describe_unusable(name)
        if reason:
            text = f"Shipped model in use, not {name}"
        else:
            text = f"Retrained as {name}, now in use" if version and version.name == name else ""
        self.setText(f'{escape(text)} · <a href="train">See Train</a>' if text else "")
        self.setToolTip(escape_tooltip(reason or ""))
        self.setVisible(bool(text))
