"""The header: the patient, the recording's details, and recording-level actions."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from ecgwin.core.formatting import format_duration
from ecgwin.storage.recording_info import RecordingInfo, RecordingState, StudyStatus
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import (
    add_action,
    create_action_button,
    create_button,
    create_column,
    create_label,
    create_menu_button,
    create_row,
    escape_tooltip,
    set_role,
)
from ecgwin.ui.widgets.record_text import STATUS_NAMES
from ecgwin.ui.widgets.study_dialog import edit_study
from ecgwin.ui.widgets.text import ElidedLabel
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.export import ask_and_export

OUTDATED_NOTICE = (
    "This analysis is from an earlier release, which did not detect AV block or P waves. "
    "Analyzing again keeps your corrections."
)


class Header(QWidget):
    def __init__(self, controller: ReviewController, tools: Sequence[QAction]) -> None:
        super().__init__()
        self._controller = controller
        self.title, self.details = ElidedLabel("name"), ElidedLabel("caption")
        self._warning = create_label(role="warning", wrap=True)
        more = create_menu_button(self._populate_more_menu, "Study details, export and analysis  (Ctrl+E)")
        more.setText("More")
        add_action(self, "Study details, export and analysis", "Ctrl+E", more.showMenu)
        open_report = partial(controller.run_after_saving, self._open_report)
        report = add_action(self, "Report…", "Ctrl+R", open_report, "Preview, sign and print the report")
        open_next = partial(controller.context.open_next_study, controller.session.recording_id)
        next_study = add_action(self, "Next study", "Ctrl+J", partial(controller.run_after_saving, open_next))
        line = create_row(
            *map(create_action_button, tools),
            more,
            create_action_button(report, "primary"),
            create_action_button(next_study),
            spacing=6,
        )
        line.insertLayout(0, create_column(self.title, self.details, spacing=0), 1)
        self.outdated_notice, notice = QWidget(), create_label(OUTDATED_NOTICE, "warning", wrap=True)
        notice_row = create_row(create_button("Analyze again", self._request_analysis, "small"))
        notice_row.insertWidget(0, notice, 1)
        self.outdated_notice.setLayout(notice_row)
        self.setLayout(create_column(line, self._warning, self.outdated_notice, spacing=4))
        self._runner = TaskQueue(controller.context.tasks, self)
        controller.snapshot_changed.connect(self._request_info)
        self.refresh_info()

    def refresh_info(self) -> None:
        self._show_info(self._load_info())

    def _request_info(self) -> None:
        """Read the catalog off the GUI thread, because the next edit may be holding its lock."""
        self._runner.run(lambda _: self._load_info(), self._show_info, on_error=lambda _: None)

    def _load_info(self) -> RecordingInfo:
        session = self._controller.session
        return session.store.recordings.get_info(session.recording_id)

    def _show_info(self, info: RecordingInfo) -> None:
        self.outdated_notice.setVisible(self._controller.snapshot.reading.predates_av_block)
        parts = (
            info.record_number * (info.record_number != info.patient),
            f"{info.started_at:%Y-%m-%d %H:%M}" if info.started_at else "",
            format_duration(self._controller.snapshot.reading.duration_s),
            "still recording" * (info.state == RecordingState.RECORDING),
            STATUS_NAMES[info.status],
            info.source,
        )
        self.title.setText(info.patient)
        self.details.setText("  ·  ".join(filter(None, parts)))
        set_role(self.details, "warning" if info.status == StudyStatus.CHANGED else "caption")
        for label_widget in (self.title, self.details):
            label_widget.setToolTip(escape_tooltip(f"{info.patient}\n{self.details.text()}"))
        self._warning.setText(" ".join(info.warnings))
        self._warning.setVisible(bool(info.warnings))

    def _populate_more_menu(self, menu: QMenu) -> None:
        controller = self._controller
        recording_id = controller.session.recording_id
        menu.addAction("Study &details and diary…", partial(edit_study, controller.context, self, recording_id))
        menu.addAction("Mark as ready to &sign", self._mark_ready)
        menu.addSeparator()
        menu.addAction("Export beats as a table…", partial(ask_and_export, self, controller, ".csv"))
        menu.addAction("Export beats as WFDB annotations…", partial(ask_and_export, self, controller, ".atr"))
        menu.addSeparator()
        menu.addAction("Analyze again with the model in use", self._request_analysis)
        if controller.session.store.results.load_reference(controller.session.recording_id):
            menu.addAction(
                "Use the file's own annotations as labels",
                lambda: controller.submit_edit(controller.session.apply_reference_labels),
            )

    def _mark_ready(self) -> None:
        context = self._controller.context
        context.store.studies.set_ready_to_sign(self._controller.session.recording_id, True)
        context.records_changed.emit()

    def _request_analysis(self) -> None:
        self._controller.analysis_requested.emit("")

    def _open_report(self) -> None:
        from ecgwin.ui.pdf.dialog import ReportDialog

        session = self._controller.session
        dialog = ReportDialog(self._controller.context, session.recording_id, self.window())
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.show()
