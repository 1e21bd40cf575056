"""The Train workspace."""

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from ecgwin.core.progress import Progress
from ecgwin.services.model_comparison import ModelComparison
from ecgwin.services.model_io import Model
from ecgwin.training.cross_validation import TrainingJob, load_active_model, train_model
from ecgwin.training.datasets import Dataset, ExampleCache, TrainingSource
from ecgwin.training.example_extraction import ExampleExtractor
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import Task
from ecgwin.ui.widgets.basics import (
    GAP,
    Card,
    add_action,
    create_action_button,
    create_column,
    create_label,
    create_row,
)
from ecgwin.ui.workspaces.train.class_count_dialog import ClassCountDialog
from ecgwin.ui.workspaces.train.classes import ClassesCard
from ecgwin.ui.workspaces.train.comparison import ComparisonCard
from ecgwin.ui.workspaces.train.false_alarms import create_false_alarm_button, update_false_alarm_button
from ecgwin.ui.workspaces.train.learning_curves import LearningCurves
from ecgwin.ui.workspaces.train.settings import SettingsCard
from ecgwin.ui.workspaces.train.sources import SourcesCard
from ecgwin.ui.workspaces.train.versions import VersionsCard

SOURCES_WIDTH, SETTINGS_WIDTH, VERSIONS_WIDTH = 388, 370, 220
EXTRACTION_FRACTION = 0.1


class TrainWorkspace(QWidget):
    _point_computed = Signal(object)

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._example_cache = context, ExampleCache(context.store)
        self._count_task: Task | None = None
        self._train_task: Task | None = None
        self._has_labels = False
        self.sources, self.classes = SourcesCard(context), ClassesCard(context)
        self.settings, self.curves = SettingsCard(context), LearningCurves()
        self.comparison, self.versions = ComparisonCard(), VersionsCard(context)
        self.start_action = add_action(
            self, "Train", ["Ctrl+Return", "Ctrl+T"], self._start_training, "Train, and validate by patient"
        )
        self.cancel_action = add_action(self, "Cancel", "Esc", self._cancel_training, "Stop training; nothing is saved")
        self.class_count_action = add_action(
            self, "Beats per class…", "Ctrl+K", self._show_class_counts, "The 2001 paper's Table 2, across patients"
        )
        self._class_count_dialog: ClassCountDialog | None = None
        self.note = create_label(role="muted")
        self.false_alarms = create_false_alarm_button(context)
        self.sources.body.addWidget(self.false_alarms)
        self._build_layout()
        self._point_computed.connect(self.curves.add_point)
        self.sources.changed.connect(self._count_examples)
        self.settings.target_changed.connect(self._count_examples)
        self.classes.changed.connect(self._on_custom_classes_changed)
        self.versions.version_selected.connect(self.comparison.show_version)
        self.versions.refresh_list()
        # Review signals every edit; the timer coalesces a burst of them into one refresh.
        self._refresh_timer = QTimer(self, singleShot=True, interval=0)
        self._refresh_timer.timeout.connect(self._refresh_lists)
        context.records_changed.connect(self._refresh_timer.start)
        context.theme_changed.connect(self.curves.draw_curves)
        context.theme_changed.connect(self._refresh_timer.start)
        self._update_enabled_state()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh_lists()

    def _build_layout(self) -> None:
        self.settings.body.addLayout(
            create_row(
                create_action_button(self.start_action, "primary"),
                create_action_button(self.cancel_action),
                self.note,
                None,
            )
        )
        self.classes.body.addLayout(create_row(create_action_button(self.class_count_action), None))
        plot = Card()
        plot.body.addWidget(self.curves)
        for card, width in (
            (self.sources, SOURCES_WIDTH),
            (self.classes, SOURCES_WIDTH),
            (self.settings, SETTINGS_WIDTH),
            (self.versions, VERSIONS_WIDTH),
        ):
            card.setFixedWidth(width)
        left, right = create_column(self.sources, self.classes, spacing=GAP), create_column(spacing=GAP)
        plot.setMaximumHeight(self.settings.sizeHint().height() + GAP)
        right.addLayout(create_row(self.settings, plot, spacing=GAP))
        right.addLayout(create_row(self.comparison, self.versions, spacing=GAP), 1)
        self.setLayout(create_row(left, right, spacing=GAP, margin=GAP))

    def _show_class_counts(self) -> None:
        # Kept between uses, so that a running task's callbacks never reach a deleted dialog.
        self._class_count_dialog = self._class_count_dialog or ClassCountDialog(self._context, self)
        self._class_count_dialog.show()
        self._class_count_dialog.activateWindow()

    def _refresh_lists(self) -> None:
        if self.isVisible():
            self._example_cache.invalidate_recordings()
            self.sources.refresh_list()
            update_false_alarm_button(self.false_alarms, self._context)
            self.versions.refresh_list()

    def _on_custom_classes_changed(self) -> None:
        if self.settings.target.currentIndex() == 0:
            self.settings.target.setCurrentIndex(1)
        else:
            self._count_examples()

    def _get_selection(self) -> tuple[ExampleExtractor, list[TrainingSource]]:
        """Return the extractor, and the checked sources plus the recordings assigned to custom classes."""
        role = self.settings.role
        custom_classes = self.classes.get_custom_classes(role)
        assigned_ids = {recording_id for item in custom_classes for recording_id in item.recording_ids}
        existing_ids = (
            [item.id for item in self._context.store.recordings.list_recordings() if item.id in assigned_ids]
            if assigned_ids
            else []
        )
        return ExampleExtractor(role, custom_classes), list(
            dict.fromkeys([*self.sources.get_selected_sources(), *existing_ids])
        )

    def _count_examples(self) -> None:
        if self._count_task:
            self._count_task.cancel()
        extractor, sources = self._get_selection()

        def show_counts(counts: dict[str, tuple[int, int]]) -> None:
            self.classes.show_counts(extractor.role, counts)
            self._has_labels = bool(counts)
            self._update_enabled_state()

        def on_error(error: Exception) -> None:
            self.classes.show_message("These beats could not be read")
            self._context.tasks.failed.emit(str(error))

        self._has_labels = False
        self.classes.show_message("Counting…")
        self._count_task = self._context.tasks.start(
            "Counting labeled beats",
            lambda progress: self._example_cache.load_examples(extractor, sources, progress).count_by_class(),
            show_counts,
            on_error,
        )
        self._count_task.finished.connect(self._on_count_finished)
        self._update_enabled_state()

    def _on_count_finished(self) -> None:
        if self._count_task and self.sender() is self._count_task:
            if self._count_task.cancelled:
                self.classes.show_message("Not counted: check a source to count again")
            self._count_task = None
            self._update_enabled_state()

    def _start_training(self) -> None:
        extractor, sources = self._get_selection()
        registry, custom_classes = self._context.models, tuple(item.name for item in extractor.custom_classes)
        job = TrainingJob(
            load_active_model(registry, extractor.role),
            self.settings.get_settings(),
            custom_classes,
            self.settings.fresh.isChecked(),
            tuple(source.directory if isinstance(source, Dataset) else source for source in sources),
        )
        compared_with = registry.get_active_name(extractor.role)

        def run_training(progress: Progress) -> tuple[Model, ModelComparison]:
            examples = self._example_cache.load_with_controls(
                extractor, sources, lambda fraction: progress(fraction * EXTRACTION_FRACTION)
            )
            training_fraction = 1 - EXTRACTION_FRACTION
            return train_model(
                examples,
                job,
                lambda fraction: progress(EXTRACTION_FRACTION + training_fraction * fraction),
                self._point_computed.emit,
            )

        def save_version(result: tuple[Model, ModelComparison]) -> None:
            version = registry.add_version(result[0], job.description, compared_with, result[1])
            self._context.store.audit.add_entry("trained model", f"{version.name}: {job.description}")
            self.versions.refresh_list(version.name)
            self._context.notify(f"Saved as {version.name}. It is not in use until you switch to it.")

        self.curves.start_training(job.settings.iterations)
        self._train_task = self._context.tasks.start("Training", run_training, save_version)
        self._train_task.finished.connect(self._on_training_finished)
        self._update_enabled_state()

    def _cancel_training(self) -> None:
        if self._train_task:
            self._train_task.cancel()

    def _on_training_finished(self) -> None:
        if self._train_task and self._train_task.cancelled:
            self._context.notify("Training was canceled, and nothing was saved")
        if not self.curves.points:
            self.curves.start_training(0)
        self._train_task = None
        self._update_enabled_state()

    def _update_enabled_state(self) -> None:
        self.start_action.setEnabled(self._has_labels and not self._train_task)
        self.cancel_action.setEnabled(bool(self._train_task))
        self.note.setText("" if self._has_labels or self._count_task else "No labeled beats are checked")
