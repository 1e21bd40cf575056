"""Previews and prints shift handovers."""

from PySide6.QtWidgets import QComboBox, QWidget

from ecgwin.monitoring.handover import HANDOVER_HOURS, build_handover
from ecgwin.ui.pdf.handover import render_handover_pdf
from ecgwin.ui.pdf.preview import is_letter_locale
from ecgwin.ui.pdf.preview_dialog import PreviewDialog
from ecgwin.ui.pdf.rendering import merge_pdfs
from ecgwin.ui.workspaces.monitor.bed_state import BedState


def print_handover(parent: QWidget, states: list[BedState]) -> PreviewDialog:
    """Preview one page for each of `states`."""
    beds = [(state.bed.stay, state.signal_buffer, state.document_patient, state.bed.name) for state in states]
    letter = is_letter_locale()

    def render_pdf(hours: int) -> bytes:
        return merge_pdfs(
            [
                render_handover_pdf(build_handover(stay, signal_buffer, hours), patient, bed_name, letter)
                for stay, signal_buffer, patient, bed_name in beds
            ]
        )

    period = QComboBox()
    period.setAccessibleName("Period")
    for hours in HANDOVER_HOURS:
        period.addItem(f"Last {hours} hours", hours)
    dialog = PreviewDialog(parent, "Shift handover", "handover.pdf", period, period.currentData, render_pdf)
    period.currentIndexChanged.connect(dialog.request_render)
    dialog.resize(860, min(900, parent.window().height()))
    return dialog
