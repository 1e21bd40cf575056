"""A table with a row per period of the recording, which moves the cursor to the current row's start."""

from collections.abc import Sequence

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QHeaderView, QTableView

from ecgwin.ui.workspaces.review.selection import BeatSelection

type PeriodRow = tuple[float | None, Sequence[str]]
"""A period's start, if it has one, and its cells. The last cell of a short row spans the remaining columns."""
_ROOT = QModelIndex()
_FIRST_COLUMN_PX = 150


class _PeriodModel(QAbstractTableModel):
    def __init__(self, headings: Sequence[str], parent: QTableView) -> None:
        super().__init__(parent)
        self._headings = headings
        self.rows: Sequence[PeriodRow] = ()

    def rowCount(self, parent: QModelIndex | QPersistentModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: QModelIndex | QPersistentModelIndex = _ROOT) -> int:
        return len(self._headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        return _get_cell_data(self._headings, section, role)

    def data(self, index: QModelIndex | QPersistentModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        return _get_cell_data(self.rows[index.row()][1], index.column(), role)


class PeriodTable(QTableView):
    def __init__(self, name: str, headings: Sequence[str], selection: BeatSelection) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self._model, self._selection = _PeriodModel(headings, self), selection
        self.setModel(self._model)
        self.setAccessibleName(name)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(22)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Fixed)
        self.setColumnWidth(0, _FIRST_COLUMN_PX)
        self.selectionModel().currentRowChanged.connect(self._navigate_to_row)

    @property
    def rows(self) -> Sequence[PeriodRow]:
        return self._model.rows

    def show_rows(self, rows: Sequence[PeriodRow]) -> None:
        scroll_position = self.verticalScrollBar().value()
        self._model.beginResetModel()
        self._model.rows = rows
        self._model.endResetModel()
        self.clearSpans()
        column_count = self._model.columnCount()
        for index, (_, cells) in enumerate(rows):
            if len(cells) < column_count:
                self.setSpan(index, len(cells) - 1, 1, column_count - len(cells) + 1)
        self.verticalScrollBar().setValue(scroll_position)

    def _navigate_to_row(self, index: QModelIndex) -> None:
        if index.isValid() and (start_s := self.rows[index.row()][0]) is not None:
            self._selection.move_cursor(start_s, 2)


def _get_cell_data(cells: Sequence[str], column: int, role: int) -> object:
    if role == Qt.ItemDataRole.TextAlignmentRole:
        return (Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft) | Qt.AlignmentFlag.AlignVCenter
    return cells[column] if role == Qt.ItemDataRole.DisplayRole and column < len(cells) else None
