"""The state that Review's views share: the open recording's analysis, templates and edits."""

from collections.abc import Callable, Collection

import numpy as np
from PySide6.QtCore import QCoreApplication, QEvent, QObject, Signal

from ecgwin.analysis.holter import HolterSummary
from ecgwin.core.array_types import Mask
from ecgwin.core.formatting import format_recording_time
from ecgwin.core.progress import Progress
from ecgwin.core.recording import Lead
from ecgwin.core.results import Beats
from ecgwin.review.corrections import ResolvedLabels, merge_labels
from ecgwin.review.events import EventType
from ecgwin.review.session import ReviewSession
from ecgwin.review.snapshot import ReviewSnapshot
from ecgwin.review.templates import MorphologyClusters, Template, measure_median_amplitude
from ecgwin.storage.database import StorageError
from ecgwin.storage.edits import Edit
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import TaskQueue

type EditOperation = Callable[[], Edit | None]


class ReviewController(QObject):
    """Saves edits in order and recomputes the snapshot, both off the GUI thread."""

    edited = Signal()
    """An edit was saved, undone or redone, in any workspace. `snapshot_changed` follows."""
    snapshot_changed = Signal()
    """There is a new `snapshot`."""
    counts_previewed = Signal(HolterSummary)
    """Precedes `snapshot_changed` after a relabeling, whose rhythms take longer than its counts."""
    leads_changed = Signal()
    analysis_requested = Signal(str)
    """Emitted with the name of the one lead to analyze, or an empty string for all."""
    templates_changed = Signal()
    """There are new `templates`."""

    def __init__(self, context: AppContext, session: ReviewSession, snapshot: ReviewSnapshot, parent: QObject) -> None:
        super().__init__(parent)
        self.context, self.session, self.snapshot = context, session, snapshot
        self.leads = snapshot.leads
        """The leads that are displayed."""
        self.templates: list[Template] | None = None
        self.clusters: MorphologyClusters | None = None
        self._edit_queue = TaskQueue(context.tasks, self, coalesce=False)
        self._snapshot_runner, self._template_runner = (
            TaskQueue(context.tasks, self),
            TaskQueue(context.tasks, self),
        )
        self._beat_amplitudes: dict[str, float | None] = {}
        self._closed = False
        session.add_listener(self._on_session_edited)
        self.edited.connect(self._refresh_snapshot)
        context.closing.connect(self.close)

    @property
    def saving(self) -> bool:
        return self._edit_queue.busy

    @property
    def is_up_to_date(self) -> bool:
        """Whether the snapshot includes every submitted edit."""
        return not self._edit_queue.has_pending_job and self.snapshot.corrected.edits is self.session.edits

    def format_time(self, time_s: float, with_day: bool = False) -> str:
        several_days = self.snapshot.reading.duration_s > 86400
        return format_recording_time(time_s, self.session.recording.started_at, with_day and several_days)

    def get_beat_amplitude(self, lead: Lead) -> float | None:
        """Return the amplitude that views autoscale to. Scaled to its own noise, asystole resembles VF."""
        if lead.name not in self._beat_amplitudes:
            self._beat_amplitudes[lead.name] = measure_median_amplitude(lead, self.snapshot.beats.time_s)
        return self._beat_amplitudes[lead.name]

    def show_leads(self, names: Collection[str]) -> None:
        """Show these leads, or with none the analyzed ones."""
        self.leads = [lead for lead in self.session.recording.leads if lead.name in names] or self.snapshot.leads
        self.leads_changed.emit()

    def get_beats_between(self, start_s: float, end_s: float) -> tuple[Beats, Mask]:
        """Return the beats in a range and a mask of the labeled ones, including labels just saved."""
        corrected, rows = self.snapshot.corrected, self.snapshot.find_beat_rows(start_s, end_s)
        beats, labeled = corrected.reading.beats[rows], corrected.label_edit[rows] > 0
        last_id = corrected.edits[-1].id if corrected.edits else 0
        if newer_edits := [edit for edit in self.session.edits if edit.id > last_id]:
            beats, edit_ids, old_rows = merge_labels(beats, ResolvedLabels.from_labels(newer_edits, start_s, end_s))
            labeled = (edit_ids > 0) | np.append(labeled, False)[old_rows]
        return beats, labeled

    def submit_edit(self, operation: EditOperation, on_success: Callable[[Edit], object] | None = None) -> None:
        """Queue an edit operation. `on_success` receives the resulting edit, if there is one."""
        self._enqueue_operation(operation, lambda edit: edit and (on_success or self.notify_saved)(edit))

    def run_after_saving(self, callback: Callable[[], object]) -> None:
        """Call `callback` once all edits submitted so far are saved."""
        self._enqueue_operation(lambda: None, lambda _: callback())

    def _enqueue_operation(self, operation: EditOperation, on_success: Callable[[Edit | None], object]) -> None:
        self._edit_queue.run(lambda _: operation(), on_success, on_error=self._report_edit_error)

    def reload_recording(self) -> None:
        """Follow changes to the start time, the markers and the symptom diary."""
        store, previous = self.session.store, self.snapshot.recording
        self.session.recording = recording = store.recordings.open_recording(self.session.recording_id, verify=False)
        symptoms = [(item.time_s, item.text) for item in store.studies.get_study(self.session.recording_id).symptoms]
        displayed = [(event.start_s, event.subject) for event in self.snapshot.events[EventType.SYMPTOM]]
        if (recording.started_at, recording.notes, symptoms) != (previous.started_at, previous.notes, displayed):
            self._refresh_snapshot()

    def update_templates(self) -> None:
        """Recompute the templates, first clustering the beats by morphology if necessary."""
        snapshot, original = self.snapshot, self.snapshot.corrected.original

        def compute_templates(progress: Progress) -> list[Template]:
            if not self.clusters or self.clusters.original is not original:
                self.clusters = MorphologyClusters(
                    snapshot.leads, original, self.session.load_waveforms(original, progress)
                )
            return self.clusters.build_templates(snapshot.corrected)

        self._template_runner.run(
            compute_templates, self._show_templates, "" if self.clusters else "Grouping beats by shape"
        )

    def close(self) -> None:
        self._closed = True
        self._snapshot_runner.cancel()
        self._template_runner.cancel()
        self._edit_queue.flush()
        self.session.update_timeline()

    def notify_saved(self, edit: Edit) -> None:
        self.context.notify(f"Saved: {edit.summary}.")

    def _report_edit_error(self, error: Exception) -> None:
        self.context.notify(f"Not done: {error}.")
        if isinstance(error, StorageError):
            self.context.tasks.failed.emit(f"Your last change was not saved: {error}.")

    def _on_session_edited(self) -> None:
        if not self._closed:
            self.edited.emit()

    def _refresh_snapshot(self) -> None:
        if not self._closed:
            self._snapshot_runner.run(lambda _: self.snapshot.preview_counts(self.session), self._show_preview)
            self._snapshot_runner.run(
                lambda _: ReviewSnapshot.from_session(self.session, self.snapshot), self._show_snapshot
            )

    def _show_preview(self, holter: HolterSummary | None) -> None:
        if holter:
            self.counts_previewed.emit(holter)

    def _show_snapshot(self, snapshot: ReviewSnapshot) -> None:
        is_reanalyzed, self.snapshot = snapshot.corrected.original is not self.snapshot.corrected.original, snapshot
        self.snapshot_changed.emit()
        if is_reanalyzed:
            self.show_leads([])
        if not self._snapshot_runner.has_pending_job:
            # Painting takes twice as long once the threads below compete for the interpreter lock.
            QCoreApplication.sendPostedEvents(None, QEvent.Type.UpdateRequest)
            if self.clusters or self._template_runner.busy:
                self.update_templates()
            self.context.tasks.start("", lambda _: self.session.update_timeline(), quiet=True)

    def _show_templates(self, templates: list[Template]) -> None:
        self.templates = templates
        self.templates_changed.emit()
