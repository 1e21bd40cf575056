"""One open recording: overview, strip, labels, tabs and events."""

from itertools import pairwise

from PySide6.QtCore import QByteArray, QPoint, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QMenu, QScrollArea, QSplitter, QStackedWidget, QWidget

from ecgwin.reporting.report_data import MAX_STRIP_REPORT_S
from ecgwin.reporting.twelve_lead import has_twelve_lead_page
from ecgwin.review.session import ReviewSession
from ecgwin.review.snapshot import ReviewSnapshot
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import GAP, LayoutItem, add_action, create_action_button, create_column, create_row
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.event_list import EventList
from ecgwin.ui.workspaces.review.full_disclosure import FullDisclosurePane
from ecgwin.ui.workspaces.review.header import Header
from ecgwin.ui.workspaces.review.label_bar import LabelBar
from ecgwin.ui.workspaces.review.navigation import add_arrow_keys, add_letter_keys
from ecgwin.ui.workspaces.review.overview import Overview
from ecgwin.ui.workspaces.review.pane import Pane
from ecgwin.ui.workspaces.review.pane_tabs import PaneTabs
from ecgwin.ui.workspaces.review.patient_adaptation import AdaptationController
from ecgwin.ui.workspaces.review.resting_page import RestingPage
from ecgwin.ui.workspaces.review.selection import BeatSelection
from ecgwin.ui.workspaces.review.strip import ReviewStrip
from ecgwin.ui.workspaces.review.strip_controls import StripControls
from ecgwin.ui.workspaces.review.summary import SummaryWidget

SIDE_WIDTH = 250
DEFAULT_HEIGHTS = (385, 285)
MAX_FITTED_LEADS = 3
"""The strip grows to fit this many leads. With more, it scrolls."""


class ReviewEditor(QWidget):
    def __init__(
        self, context: AppContext, session: ReviewSession, snapshot: ReviewSnapshot, open_action: QAction
    ) -> None:
        super().__init__()
        self._context = context
        self.controller = controller = ReviewController(context, session, snapshot, self)
        self.selection = selection = BeatSelection(controller)
        self.strip, self.overview = ReviewStrip(controller, selection), Overview(controller, selection)
        self.events, self.summary = EventList(controller, selection), SummaryWidget(controller)
        self.labels, self.panes = LabelBar(controller, selection), PaneTabs(controller, selection)
        self.adaptation = AdaptationController(controller, selection, self)
        self.resting_page = RestingPage(controller, selection)
        tooltip = "Switch between the standard page and the strip, where beats are corrected"
        self.page_action = add_action(self, "12-lead page", "0", self._show_selected_view, tooltip, checkable=True)
        self.page_action.setVisible(has_twelve_lead_page(session.recording.leads))
        tools = (self.adaptation.toggle_action, self.adaptation.suggest_action, open_action)
        self.header = Header(controller, (self.page_action, *tools) if self.page_action.isVisible() else tools)
        self.controls = StripControls(controller, selection)
        self.display = self.controls.display
        self._arrow_actions = add_arrow_keys(self.strip, selection, self.events, self.labels)
        self.events.table.addActions(self._arrow_actions)
        add_letter_keys(self, selection, self.events, self.overview)
        add_action(self, "Clear the selection and return to the strip", "Esc", self._clear_selection)
        enlarge = add_action(
            self, "Enlarge", "Ctrl+Up", self._toggle_large_pane, "Give this tab more room", checkable=True
        )
        self.panes.setCornerWidget(create_action_button(enlarge, "small"))
        self._build_layout()
        controller.show_leads([])
        self._connect_signals()
        self.page_action.setChecked(self.page_action.isVisible() and snapshot.reading.duration_s <= MAX_STRIP_REPORT_S)
        self._show_selected_view()
        self._apply_view()

    def close_editor(self) -> None:
        self.hide()
        self.controller.close()
        for runner in self.findChildren(TaskQueue):
            runner.cancel()
        self.deleteLater()

    def finish_opening(self) -> None:
        self._resize_for_leads()
        self.selection.changed.emit()  # While steps were queued, views took the snapshot for an outdated one.

    def _build_layout(self) -> None:
        self._strip_scroll_area = scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll_area.setMinimumHeight(160)
        scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll_area.setWidget(self.strip)
        self.overview.setFixedHeight(self.overview.minimumHeight())
        upper = _create_card(self.overview, self.controls, scroll_area, self.labels)
        self._splitter = QSplitter(Qt.Orientation.Vertical, handleWidth=8, childrenCollapsible=False)
        self._splitter.addWidget(upper)
        self._splitter.addWidget(_create_card(self.panes))
        if not self._splitter.restoreState(QByteArray.fromHex(self._context.settings.review_splitter.get().encode())):
            self._splitter.setSizes(DEFAULT_HEIGHTS)
        side = _create_card(self.summary, self.events)
        side.setFixedWidth(SIDE_WIDTH)
        layout = create_column(self.header, margin=GAP)
        self._views = QStackedWidget()
        self._views.addWidget(self._splitter)
        self._views.addWidget(_create_card(self.resting_page))
        layout.addLayout(create_row(self._views, side), 1)
        self.setLayout(layout)

    def _connect_signals(self) -> None:
        strip = self.strip
        strip.scrolled.connect(self.overview.show_span)
        strip.zoomed.connect(self.display.adjust_speed)
        strip.beat_add_requested.connect(self.labels.add_beat_near)
        strip.p_wave_add_requested.connect(self.labels.p_waves.add_at_time)
        strip.dragged.connect(self.labels.move_selected_to)
        strip.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        strip.customContextMenuRequested.connect(self._show_menu)
        self.overview.time_clicked.connect(self._navigate_to_time)
        self.display.changed.connect(self._apply_view)
        self.controller.leads_changed.connect(self._resize_for_leads)
        self.panes.pane_created.connect(self._add_arrow_actions)
        self.panes.pane_created.connect(self._set_tab_order)
        self._splitter.splitterMoved.connect(self._save_splitter_state)

    def _show_selected_view(self) -> None:
        self._views.setCurrentIndex(self.page_action.isChecked())
        self.setFocusProxy(self.resting_page if self.page_action.isChecked() else self.strip)
        if self.isVisible():
            self.setFocus()
            self.controller.run_after_saving(self._resize_for_leads)

    def _apply_view(self) -> None:
        self.strip.set_view(self.display.view)

    def _add_arrow_actions(self, pane: Pane) -> None:
        if isinstance(pane, FullDisclosurePane):
            used_shortcuts = [action.shortcut() for action in pane.page.actions()]
            pane.page.addActions([action for action in self._arrow_actions if action.shortcut() not in used_shortcuts])
        pane.addActions(self._arrow_actions)

    def _set_tab_order(self) -> None:
        """Set the Tab order: strip, labels, tabs, events, then the header's buttons."""
        parts = [self.strip, self.labels, self.panes.tabBar()]
        for pane in self.panes.findChildren(Pane):
            parts += [pane.focusProxy() or pane, pane]
        all_widgets = [widget for part in (*parts, self.events, self) for widget in (part, *part.findChildren(QWidget))]
        stops = [
            widget
            for widget in dict.fromkeys(all_widgets)
            if widget.focusPolicy() & Qt.FocusPolicy.TabFocus
            and not widget.focusProxy()
            and widget.window() is self.window()
        ]
        # A container with a focus proxy that followed the stops would send Tab back into them, so they go last.
        last = self.window().previousInFocusChain()
        while last and last not in stops:
            last = last.previousInFocusChain()
        for before, after in pairwise([last or stops[0], *stops]):
            QWidget.setTabOrder(before, after)

    def _navigate_to_time(self, time_s: float) -> None:
        self.selection.move_cursor(time_s, 1)
        self.strip.setFocus()

    def _clear_selection(self) -> None:
        self.selection.clear_selection()
        self.strip.setFocus()

    def _save_splitter_state(self) -> None:
        self._context.settings.review_splitter.set(self._splitter.saveState().toHex().toStdString())

    def _toggle_large_pane(self) -> None:
        self.overview.setVisible(self.overview.isHidden())
        self._splitter.setSizes([1, 10_000] if self.overview.isHidden() else DEFAULT_HEIGHTS)

    def _show_menu(self, position: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.labels.fill_menu(menu)
        menu.popup(self.strip.mapToGlobal(position))

    def _resize_for_leads(self) -> None:
        upper, lower = self._splitter.sizes()
        missing_height = self.strip.minimumHeight() + 2 - self._strip_scroll_area.height()
        if not self.strip.isVisible() or missing_height <= 0 or len(self.strip.leads) > MAX_FITTED_LEADS:
            return
        self._splitter.setSizes([upper + missing_height, max(lower - missing_height, 1)])


def _create_card(*items: LayoutItem) -> QFrame:
    card = QFrame()
    card.setProperty("role", "card")
    card.setLayout(create_column(*items, spacing=4, margin=8))
    return card
