"""State and signals shared by the five workspaces."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication

from ecgwin.services.model_registry import ModelRegistry
from ecgwin.storage.store import Store
from ecgwin.storage.worklist import WorklistQuery
from ecgwin.ui.settings import Settings
from ecgwin.ui.style import apply_theme
from ecgwin.ui.tasks import TaskScheduler
from ecgwin.ui.theme import DARK, LIGHT

PX_PER_MM_RANGE = (2.0, 10.0)
_DEFAULT_PX_PER_MM = 96 / 25.4


def apply_saved_theme(settings: Settings) -> None:
    apply_theme(DARK if settings.dark_theme.get() else LIGHT)


class AppContext(QObject):
    records_changed = Signal()
    """Patients, recordings or labels were added, changed or removed."""
    live_results_changed = Signal()
    """The monitor stored alarms or findings of a running recording."""
    models_changed = Signal()
    theme_changed = Signal()
    scale_changed = Signal()
    """`px_per_mm` has a new value."""
    workspace_requested = Signal(str)
    recording_requested = Signal(object, object)
    """A recording's id, and a time in it or None."""
    import_requested = Signal(list)
    notified = Signal(str)
    closing = Signal()

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.store = store
        self.settings = Settings(store.directory)
        self.settings.migrate_segment_limits(store.segment_limits)
        self.tasks = TaskScheduler(self)
        self.models = ModelRegistry(store.directory)
        self.worklist_query = WorklistQuery()
        """The worklist's filter, which `open_next_study` follows."""
        self._visited_ids: set[int] = set()
        store.operator = self.settings.operator.get(store.operator)
        apply_saved_theme(self.settings)

    @property
    def operator(self) -> str:
        """The current user's name, for labels, signatures and the audit trail."""
        return self.store.operator

    @operator.setter
    def operator(self, name: str) -> None:
        if name := name.strip():
            self.store.operator = name
            self.settings.operator.set(name)

    @property
    def px_per_mm(self) -> float:
        """The screen scale: the user's calibration if there is one, else the screen's reported value."""
        minimum, maximum = PX_PER_MM_RANGE
        reported = QGuiApplication.primaryScreen().physicalDotsPerInchX() / 25.4
        scales = (self.settings.px_per_mm.get(), reported, _DEFAULT_PX_PER_MM)
        return next(scale for scale in scales if minimum <= scale <= maximum)

    @px_per_mm.setter
    def px_per_mm(self, scale: float) -> None:
        self.settings.px_per_mm.set(scale)
        self.scale_changed.emit()

    def set_dark(self, dark: bool) -> None:
        self.settings.dark_theme.set(dark)
        apply_saved_theme(self.settings)
        self.theme_changed.emit()

    def show_workspace(self, name: str) -> None:
        """Switch to `monitor`, `patients`, `review`, `train` or `explore`, creating it on first use."""
        self.workspace_requested.emit(name)

    def open_recording(self, recording_id: int, time_s: float | None = None) -> None:
        self._visited_ids.add(recording_id)
        self.show_workspace("review")
        self.recording_requested.emit(recording_id, time_s)

    def open_next_study(self, current_id: int | None = None) -> None:
        """Review the worklist's most urgent study that was not opened yet. After the last, show the worklist."""
        from ecgwin.services.worklist import find_next_study

        if current_id:
            self._visited_ids.add(current_id)
        if recording_id := find_next_study(self.store, self.worklist_query, self._visited_ids):
            self.open_recording(recording_id)
        else:
            self._visited_ids.clear()
            self.show_workspace("patients")
            self.notify("That was the last study of the worklist")

    def import_files(self, paths: Sequence[Path]) -> None:
        self.show_workspace("patients")
        self.import_requested.emit(list(paths))

    def notify(self, text: str) -> None:
        """Show `text` in the status bar."""
        self.notified.emit(text)
