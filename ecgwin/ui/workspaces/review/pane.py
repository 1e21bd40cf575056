"""The base class and the tables of the tabs under the strip."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from ecgwin.ui import theme
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.text import RIGHT, draw_text
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.selection import BeatSelection

LINE_HEIGHT_PX = 19


class Pane(QWidget):
    """A view that refreshes after each edit while visible, or else when it is next shown."""

    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__()
        self.controller, self.selection = controller, selection
        self.runner = TaskQueue(controller.context.tasks, self)
        self._stale = True
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        controller.snapshot_changed.connect(self.invalidate_view)

    def refresh_view(self) -> None:
        raise NotImplementedError

    def take_focus(self) -> None:
        """Take keyboard focus."""
        self.setFocus()

    def invalidate_view(self) -> None:
        self._stale = not self.isVisible()
        if not self._stale:
            self.refresh_view()

    def showEvent(self, event: QShowEvent) -> None:
        if self._stale:
            self.invalidate_view()


class MeasurementList(QWidget):
    """Names and values on compact lines, which move closer if the widget is too short."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.measurements: dict[str, str] = {}
        self.setAccessibleName(name)

    def show_measurements(self, measurements: dict[str, str]) -> None:
        self.measurements = measurements
        self.setAccessibleDescription("; ".join(f"{name} {value}" for name, value in measurements.items()))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, height = theme.get_current(), min(LINE_HEIGHT_PX, self.height() / max(len(self.measurements), 1))
        with QPainter(self) as painter:
            for index, (name, value) in enumerate(self.measurements.items()):
                line = QRectF(2, index * height, self.width() - 4, height)
                draw_text(painter, line, name, colors.muted, 12)
                draw_text(painter, line, value, colors.text, 12, RIGHT, bold=True)


class MeasurementTable(QTreeWidget):
    """A read-only table with names in the first column and values in the others."""

    def __init__(self, name: str, *headers: str, column_px: int = 44) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setAllColumnsShowFocus(True)
        self.setAccessibleName(name)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setMinimumSectionSize(column_px)
        self.header().setStretchLastSection(False)
        self.header().setResizeContentsPrecision(30)
        self.set_column_names(*headers)

    def set_column_names(self, *headers: str) -> None:
        self.setColumnCount(len(headers))
        self.setHeaderItem(_create_item(headers))
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)

    def show_rows(self, rows: list[tuple[str, ...]]) -> None:
        scroll_position = self.verticalScrollBar().value()
        self.clear()
        self.addTopLevelItems([_create_item(cells) for cells in rows])
        self.verticalScrollBar().setValue(scroll_position)


def _create_item(cells: tuple[str, ...]) -> QTreeWidgetItem:
    item = QTreeWidgetItem(list(cells))
    for column in range(1, len(cells)):
        item.setTextAlignment(column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    return item
