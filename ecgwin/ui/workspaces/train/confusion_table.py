"""A confusion matrix."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import get_display_name
from ecgwin.services.model_comparison import ModelComparison
from ecgwin.ui import theme
from ecgwin.ui.widgets.basics import escape_tooltip

MIN_ROW_PX, MIN_COLUMN_PX = 18, 44
MAX_NAME_PX = 90
SHORT_NAMES = {
    "sinus": "Sinus", "sinus_brady": "Brady", "sinus_arrhythmia": "SA", "afib": "AF", "aflutter": "Flutter",
    "junctional": "Junctional", "ectopic_atrial": "EAR", "wenckebach": "Mobitz I", "av_block_2": "2° block",
    "av_block_3": "3° block", "unknown": "None",
    **{name: name.upper() for name in ("vt", "svt", "apc", "pvc", "rbbb", "lbbb")},
}  # fmt: skip


class ConfusionTable(QTableWidget):
    """Its rows and columns stretch to the available space."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Confusion matrix")
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setStyleSheet("QHeaderView::section, QTableView::item { padding: 0 2px }")
        for header, minimum_px in ((self.verticalHeader(), MIN_ROW_PX), (self.horizontalHeader(), MIN_COLUMN_PX)):
            header.setFont(theme.get_font(11))
            header.setMinimumSectionSize(minimum_px)
            header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setMaximumWidth(MAX_NAME_PX)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignCenter)

    def show_matrix(self, comparison: ModelComparison, confusion: FloatArray) -> None:
        names, colors = comparison.names, theme.get_current()
        rows = [names.index(change.name) for change in comparison.class_changes]
        columns = [*rows, *(index for index in np.flatnonzero(confusion.sum(axis=0)).tolist() if index not in rows)]
        self.setRowCount(len(rows))
        self.setColumnCount(len(columns))
        self.setVerticalHeaderLabels([get_short_name(names[row]) for row in rows])
        self.setHorizontalHeaderLabels([get_short_name(names[column]) for column in columns])
        for row_index, row in enumerate(rows):
            for column_index, predicted in enumerate(columns):
                beats = confusion[row, predicted]
                item = QTableWidgetItem(f"{beats / 1000:,.0f}k" if beats >= 10_000 else f"{beats:,.0f}" * bool(beats))
                item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                color = colors.good if predicted == row else colors.warning
                item.setBackground(theme.apply_alpha(color, 0.4 * beats / confusion[row].sum()))
                item.setFont(theme.get_font(11, bold=predicted == row))
                tooltip = (
                    f"Labeled {get_display_name(names[row])}, classified as {get_display_name(names[predicted])}: "
                    f"{comparison.old[row, predicted]:,.0f} before, {comparison.new[row, predicted]:,.0f} now"
                )
                item.setToolTip(escape_tooltip(tooltip))
                self.setItem(row_index, column_index, item)


def get_short_name(name: str) -> str:
    return SHORT_NAMES.get(name) or get_display_name(name)
