"""The tabs under the strip, each built when it is first shown."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTabWidget, QWidget

from ecgwin.ui.widgets.basics import add_action, create_column
from ecgwin.ui.workspaces.review.beat_pane import BeatPane
from ecgwin.ui.workspaces.review.classes_pane import ClassesPane
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.full_disclosure import FullDisclosurePane
from ecgwin.ui.workspaces.review.hours_pane import HoursPane
from ecgwin.ui.workspaces.review.hrv_pane import HrvPane
from ecgwin.ui.workspaces.review.median_pane import MedianPane
from ecgwin.ui.workspaces.review.pane import Pane
from ecgwin.ui.workspaces.review.rr_pane import RrPane
from ecgwin.ui.workspaces.review.selection import BeatSelection
from ecgwin.ui.workspaces.review.templates_pane import TemplatesPane
from ecgwin.ui.workspaces.review.trends_pane import TrendsPane

PANES: dict[str, type[Pane]] = {
    "Templates": TemplatesPane,
    "Full disclosure": FullDisclosurePane,
    "RR intervals": RrPane,
    "Median beat": MedianPane,
    "HRV": HrvPane,
    "This beat": BeatPane,
    "Hours": HoursPane,
    "Classes": ClassesPane,
    "Trends": TrendsPane,
}


class PaneTabs(QTabWidget):
    pane_created = Signal(Pane)

    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__()
        self._controller, self._selection = controller, selection
        self._panes: dict[str, Pane] = {}
        self._container_layouts = {name: create_column() for name in PANES}
        for index, name in enumerate(PANES):
            container = QWidget()
            container.setLayout(self._container_layouts[name])
            container.setContentsMargins(0, 6, 0, 0)
            self.addTab(container, name)
            action = add_action(self, f"Go to {name}", str(index + 1), partial(self.activate_pane, name))
            self.setTabToolTip(index, action.toolTip())
        stored_name = controller.context.settings.review_pane.get()
        self.setCurrentIndex(list(PANES).index(stored_name) if stored_name in PANES else 0)
        self.currentChanged.connect(self.show_current_pane)

    def activate_pane(self, name: str) -> Pane:
        """Show the tab `name`, and give it keyboard focus."""
        self.setCurrentIndex(list(PANES).index(name))
        pane = self.show_current_pane()
        pane.take_focus()
        return pane

    def show_current_pane(self) -> Pane:
        name = list(PANES)[self.currentIndex()]
        self._controller.context.settings.review_pane.set(name)
        if name not in self._panes:
            self._panes[name] = PANES[name](self._controller, self._selection)
            self._container_layouts[name].addWidget(self._panes[name])
            self._panes[name].show()
            self.pane_created.emit(self._panes[name])
        return self._panes[name]
