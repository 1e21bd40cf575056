"""List widgets of the Train workspace."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from ecgwin.ui import theme
from ecgwin.ui.widgets.basics import create_table

COMPACT_ROW_STYLE = "QTreeView::item { padding: 1px 4px; min-height: 0 }"
ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def create_list(name: str, columns: Sequence[str], show_header: bool = True) -> QTreeWidget:
    """Return a list whose first column stretches and whose other columns are right-aligned."""
    tree = create_table(name, columns)
    tree.setHeaderHidden(not show_header)
    tree.header().setStretchLastSection(False)
    tree.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    _align_columns(tree.headerItem())
    return tree


def set_column_names(tree: QTreeWidget, columns: Sequence[str]) -> None:
    tree.setColumnCount(len(columns))
    tree.setHeaderLabels(list(columns))
    _align_columns(tree.headerItem())


def add_row(tree: QTreeWidget, *cells: str) -> QTreeWidgetItem:
    item = QTreeWidgetItem(tree, list(cells))
    _align_columns(item)
    return item


def add_caption(tree: QTreeWidget, text: str, heading: bool = True) -> None:
    """Add a non-selectable row: a heading, or a placeholder for an empty section."""
    item = QTreeWidgetItem(tree, [text])
    item.setFlags(Qt.ItemFlag.NoItemFlags)
    item.setFont(0, theme.get_font(12, bold=heading))
    item.setForeground(0, QColor(theme.get_current().muted))
    item.setFirstColumnSpanned(True)


def _align_columns(item: QTreeWidgetItem) -> None:
    for column in range(1, item.columnCount()):
        item.setTextAlignment(column, ALIGN_RIGHT)
