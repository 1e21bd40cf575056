"""The controls above the strip: leads, speed, gain, filters, and inclusion in the report."""

from functools import partial

from PySide6.QtWidgets import QMenu, QWidget

from ecgwin.dsp.display_filters import DisplayFilters
from ecgwin.review.corrections import get_pinned_strips
from ecgwin.ui.widgets.basics import add_action, add_option, create_action_button, create_menu_button, create_row
from ecgwin.ui.widgets.display_controls import DisplayControls
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.controls import escape_mnemonics
from ecgwin.ui.workspaces.review.selection import BeatSelection

PINNED_BEFORE_S = 3.0
"""How long before the cursor a report's strip starts."""


class StripControls(QWidget):
    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__()
        self._controller, self._selection = controller, selection
        # Unfiltered at first, since a low-pass would hide pacing spikes.
        self.display = DisplayControls(controller.context, "review", DisplayFilters(low_pass=False))
        self.leads = create_menu_button(self._list_leads, "The leads to show and to analyze  (Ctrl+D)", "flat")
        add_action(self, "Leads", "Ctrl+D", self.leads.showMenu)
        tooltip = "Put this strip in the report, or take it out"
        self.pin = add_action(self, "Strip for report", "B", self._toggle_pin, tooltip, "flag", checkable=True)
        self.setLayout(create_row(self.leads, self.display, None, create_action_button(self.pin, "flat"), spacing=0))
        controller.leads_changed.connect(self._update_lead_text)
        selection.changed.connect(self._update_pin_action)

    def _update_lead_text(self) -> None:
        shown, count = self._controller.leads, len(self._controller.session.recording.leads)
        self.leads.setText(
            f"Lead {escape_mnemonics(shown[0].name)}" if len(shown) == 1 else f"{len(shown)} of {count} leads"
        )
        self.display.set_calibrated(any(lead.calibrated for lead in shown))

    def _list_leads(self, menu: QMenu) -> None:
        controller = self._controller
        names = [lead.name for lead in controller.session.recording.leads]
        shown = {lead.name for lead in controller.leads}
        for name in names:
            add_option(
                menu, f"Show {escape_mnemonics(name)}", name in shown, partial(controller.show_leads, shown ^ {name})
            )
        if len(names) > 1:
            showing_all = len(shown) == len(names)
            add_option(menu, "Show all", showing_all, partial(controller.show_leads, [] if showing_all else names))
        menu.addSeparator()
        analyzed = [lead.name for lead in controller.snapshot.leads]
        if len(names) > 1:
            add_option(menu, "Analyze all leads", len(analyzed) > 1, partial(controller.analysis_requested.emit, ""))
        single_lead_menu = menu.addMenu("Analyze only")
        for name in names:
            request_analysis = partial(controller.analysis_requested.emit, name)
            add_option(single_lead_menu, escape_mnemonics(name), analyzed == [name], request_analysis)

    def _find_pins_at_cursor(self) -> list[float]:
        cursor_s, pinned_s = self._selection.cursor_s, get_pinned_strips(self._controller.session.edits)
        return [start_s for start_s in pinned_s if 0 <= cursor_s - start_s <= 2 * PINNED_BEFORE_S]

    def _update_pin_action(self) -> None:
        self.pin.setChecked(bool(self._find_pins_at_cursor()))

    def _toggle_pin(self) -> None:
        session = self._controller.session
        toggled_starts_s = self._find_pins_at_cursor() or [max(self._selection.cursor_s - PINNED_BEFORE_S, 0)]
        self._controller.submit_edit(
            lambda: session.set_pinned_strips(list({*get_pinned_strips(session.edits)} ^ {*toggled_starts_s}))
        )
