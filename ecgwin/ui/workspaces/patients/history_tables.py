"""The audit trail and the alarm log, as tables."""

from PySide6.QtWidgets import QTreeWidget, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import ALARM_NAMES, PRIORITY_MARKS, format_alarm_event, format_elapsed_time
from ecgwin.dsp.display_filters import DisplayFilters
from ecgwin.monitoring.strips import load_stored_alarm_strip
from ecgwin.storage.alarm_log import AlarmEntry
from ecgwin.storage.store import Store
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import GAP, create_button, create_column, create_row, create_table
from ecgwin.ui.widgets.dialogs import FormDialog, report_errors
from ecgwin.ui.workspaces.patients.list_widgets import fill_table
from ecgwin.ui.workspaces.patients.preview_strip import PreviewStrip

MAX_ROWS = 2000
_LEAD_IN_S = 5


def create_audit_table() -> QTreeWidget:
    return create_table("Audit trail", ("Time", "User", "Action", "Patient", "Recording", "Detail"))


def fill_audit_table(view: QTreeWidget, store: Store, patient_id: int | None = None) -> None:
    entries = store.audit.list_entries(patient_id, MAX_ROWS)
    names = {
        entry_patient_id: _get_patient_label(store, entry_patient_id)
        for entry_patient_id in {entry.patient_id for entry in entries}
    }
    rows = (
        (
            f"{entry.at:%Y-%m-%d %H:%M:%S}",
            entry.operator,
            entry.action,
            names[entry.patient_id],
            str(entry.recording_id or ""),
            entry.detail,
        )
        for entry in entries
    )
    fill_table(view, rows)


class AuditDialog(FormDialog):
    def __init__(self, store: Store, parent: QWidget) -> None:
        view = create_audit_table()
        super().__init__(parent, "Audit trail", view)
        self.table = view
        fill_audit_table(view, store)
        self.resize(1100, 560)


class AlarmsPane(QWidget):
    """A patient's alarms, each with its strip."""

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context = context
        self._entries: list[AlarmEntry] = []
        self.table = create_table("Alarms", ("Sounded", "Alarm", "Event", "Acknowledged"))
        self.strip = PreviewStrip(context)
        self.open = create_button("Open in Review", self._open_in_review, tooltip="Show this moment of the recording")
        self.print = create_button("Print strip…", self._print_strip, tooltip="Print this alarm's strip")
        self.table.itemSelectionChanged.connect(self._show_strip)
        self.table.itemActivated.connect(self._open_in_review)
        layout = create_column(self.table, self.strip, create_row(self.open, self.print, None))
        layout.setStretch(0, 1)
        layout.setContentsMargins(0, GAP, 0, 0)
        self.setLayout(layout)

    def show_patient(self, patient_id: int) -> None:
        """A refresh during a live recording keeps the selected alarm."""
        selected = self._get_selected_entry()
        self.table.clearSelection()
        self._entries = self._context.store.alarms.list_alarms(patient_id, limit=MAX_ROWS)
        fill_table(self.table, map(_format_alarm_row, self._entries))
        row = next((row for row, entry in enumerate(self._entries) if selected and entry.id == selected.id), 0)
        self.table.setCurrentIndex(self.table.model().index(row, 0))
        self._show_strip()

    def _get_selected_entry(self) -> AlarmEntry | None:
        rows = self.table.selectedIndexes()
        return self._entries[rows[0].row()] if rows else None

    def _show_strip(self) -> None:
        entry = self._get_selected_entry()
        self.open.setEnabled(bool(entry and entry.recording_id))
        if entry and (stored := self._context.store.alarms.load_strip(entry.id)):
            lead, alarm_at_s = stored
            caption = (
                f"{ALARM_NAMES[entry.alarm.kind]}, which sounded at {format_elapsed_time(alarm_at_s)} of this strip"
            )
            self.strip.show_lead(lead, caption, alarm_at_s - _LEAD_IN_S)
        else:
            self.strip.show_lead(None, "No strip was kept" if entry else "No alarm has sounded for this patient")
        self.print.setEnabled(self.strip.lead is not None)

    def _print_strip(self) -> None:
        from ecgwin.ui.pdf.monitor_strip import print_alarm_strip

        store, entry = self._context.store, self._get_selected_entry()
        with report_errors(self):
            if entry and entry.patient_id and (strip := load_stored_alarm_strip(store, entry)):
                subject = store.patients.get_patient(entry.patient_id).subject
                print_alarm_strip(self, subject, "Monitor", DisplayFilters(), strip)

    def _open_in_review(self) -> None:
        if (entry := self._get_selected_entry()) and entry.recording_id:
            self._context.open_recording(entry.recording_id, entry.alarm.start_s)


def _format_alarm_row(entry: AlarmEntry) -> tuple[str, ...]:
    alarm, acknowledged_at = entry.alarm, entry.acknowledged_at
    return (
        f"{entry.sounded_at:%Y-%m-%d %H:%M:%S}",
        f"{PRIORITY_MARKS[alarm.priority]} {ALARM_NAMES[alarm.kind]}{' (false)' * entry.is_false}",
        format_alarm_event(alarm),
        f"{acknowledged_at:%H:%M:%S} by {entry.acknowledged_by}" if acknowledged_at else "No",
    )


def _get_patient_label(store: Store, patient_id: int | None) -> str:
    try:
        return store.patients.get_patient(patient_id).label if patient_id else ""
    except EcgError:
        return f"Erased patient {patient_id}"
