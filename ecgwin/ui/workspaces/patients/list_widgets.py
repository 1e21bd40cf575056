"""Lists of patients and of recordings, whose rows are painted, and a plain table."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import (
    QAbstractItemView,
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
)

from ecgwin.core.formatting import get_display_name
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.storage.patients import Patient
from ecgwin.storage.recording_info import RecordingInfo, RecordingState
from ecgwin.ui import theme
from ecgwin.ui.widgets import record_text
from ecgwin.ui.widgets.basics import escape_tooltip
from ecgwin.ui.widgets.text import CENTER, RIGHT, draw_rounded_rect, draw_text

_LINE_HEIGHT_PX = 20
_ROW_HEIGHT = 54


class _PaintedList[Shown: (Patient, RecordingInfo)](QListWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.entries: list[Shown] = []
        self.setAccessibleName(name)
        self.setUniformItemSizes(True)
        self.setItemDelegate(_RowDelegate(self))
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFrameShape(QListWidget.Shape.NoFrame)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)

    def get_selected(self) -> list[Shown]:
        return [self.entries[row] for row in sorted(index.row() for index in self.selectedIndexes())]

    def set_entries(self, entries: Iterable[Shown], selected_ids: Sequence[int]) -> None:
        """Replace the rows without emitting signals, and keep the scroll position."""
        scroll_position = self.verticalScrollBar().value()
        self.blockSignals(True)
        self.clear()
        self.entries = list(entries)
        for entry in self.entries:
            item = QListWidgetItem(self.get_accessible_text(entry), self)
            item.setToolTip(escape_tooltip(item.text()))
            if entry.id in selected_ids:
                if self.currentRow() < 0:
                    self.setCurrentItem(item)
                item.setSelected(True)
        self.doItemsLayout()
        self.verticalScrollBar().setValue(scroll_position)
        self.blockSignals(False)

    def get_accessible_text(self, entry: Shown) -> str:
        """Return a row's full text, for its tooltip and for screen readers."""
        raise NotImplementedError

    def paint_row(self, painter: QPainter, rect: QRectF, row: int) -> None:
        raise NotImplementedError


class _RowDelegate(QStyledItemDelegate):
    def __init__(self, rows: _PaintedList[Patient] | _PaintedList[RecordingInfo]) -> None:
        super().__init__(rows)

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return QSize(100, _ROW_HEIGHT)

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        rows, rect = self.parent(), QRectF(option.rect)
        assert isinstance(rows, _PaintedList)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            draw_rounded_rect(painter, rect.adjusted(2, 2, -2, -2), theme.get_current().accent_soft, 7)
        rows.paint_row(painter, rect, index.row())
        painter.restore()


class PatientList(_PaintedList[Patient]):
    def get_accessible_text(self, entry: Patient) -> str:
        return f"{entry.label}\n{record_text.format_demographics(entry)}".strip()

    def paint_row(self, painter: QPainter, rect: QRectF, row: int) -> None:
        patient, colors = self.entries[row], theme.get_current()
        upper, lower = _split_row_rect(rect, indent=12)
        draw_text(painter, upper, patient.label, colors.text, bold=True)
        draw_text(
            painter,
            lower,
            record_text.format_demographics(patient, brief=True) or "No other details",
            colors.muted,
            12,
        )


class RecordingTimeline(_PaintedList[RecordingInfo]):
    """A patient's recordings, newest first, each with its findings."""

    def get_accessible_text(self, entry: RecordingInfo) -> str:
        lines = (
            record_text.format_headline(entry),
            record_text.format_source(entry),
            record_text.format_findings(entry),
            *entry.warnings,
        )
        return "\n".join(lines)

    def paint_row(self, painter: QPainter, rect: QRectF, row: int) -> None:
        info, colors = self.entries[row], theme.get_current()
        upper, lower = _split_row_rect(rect, indent=38)
        dot = QPointF(rect.left() + 19, upper.center().y())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(colors.faint), 1.5))
        last = row == len(self.entries) - 1
        painter.drawLine(
            QPointF(dot.x(), rect.top() if row else dot.y()), QPointF(dot.x(), dot.y() if last else rect.bottom())
        )
        color = colors.danger if info.state == RecordingState.RECORDING else colors.accent
        draw_rounded_rect(painter, QRectF(dot.x() - 5, dot.y() - 5, 10, 10), color, 5)

        draw_text(painter, upper, record_text.format_headline(info), colors.text, bold=True)
        upper.setLeft(upper.left() + painter.fontMetrics().horizontalAdvance(record_text.format_headline(info)) + 20)
        draw_text(painter, upper, record_text.format_source(info), colors.muted, 12, RIGHT)
        statistics_text = record_text.format_statistics(info)
        draw_text(painter, lower, statistics_text, colors.muted, 12, RIGHT)
        lower.setRight(lower.right() - painter.fontMetrics().horizontalAdvance(statistics_text) - 12)
        _draw_tags(painter, lower.translated(0, 1), _build_tags(info))


def fill_table(view: QTreeWidget, rows: Iterable[Sequence[str]]) -> None:
    view.ensurePolished()
    view.clear()
    items = [QTreeWidgetItem([" ".join(cell.split()) for cell in cells]) for cells in rows]
    last = view.columnCount() - 1
    view.setColumnWidth(last, view.header().sectionSizeHint(last))
    for item in items:
        item.setToolTip(last, escape_tooltip(item.text(last)))
    view.addTopLevelItems(items)
    for column in range(last):
        view.resizeColumnToContents(column)
        view.setColumnWidth(column, min(view.columnWidth(column) + 18, 280))


def _split_row_rect(rect: QRectF, indent: float) -> tuple[QRectF, QRectF]:
    upper = QRectF(
        rect.left() + indent, rect.center().y() - _LINE_HEIGHT_PX - 1, rect.width() - indent - 12, _LINE_HEIGHT_PX
    )
    return upper, upper.translated(0, _LINE_HEIGHT_PX)


def _build_tags(info: RecordingInfo) -> list[tuple[str, str]]:
    """Return the text and color of each status or finding tag, most important first."""
    colors = theme.get_current()
    colors_by_label = {beat.label: colors.get_beat_color(beat) for beat in Beat}
    colors_by_label |= {rhythm.label: colors.get_rhythm_color(rhythm) for rhythm in Rhythm}
    tags = [("SIMULATED", colors.warning)] * info.simulated
    if info.state == RecordingState.RECORDING:
        return [*tags, (record_text.format_findings(info), colors.danger)]
    if info.state == RecordingState.INTERRUPTED:
        tags.append(("Interrupted", colors.warning))
    elif info.warnings:
        tags.append(("Has a warning", colors.warning))
    finding_tags = [
        (get_display_name(name), colors_by_label.get(name, colors.muted)) for name in record_text.sort_findings(info)
    ]
    return tags + (finding_tags or [(record_text.format_findings(info), colors.muted)])


def _draw_tags(painter: QPainter, available_rect: QRectF, tags: Sequence[tuple[str, str]]) -> None:
    painter.setFont(theme.get_font(12))
    metrics, left = painter.fontMetrics(), available_rect.left()
    for index, (text, color) in enumerate(tags):
        tag_rect = QRectF(left, available_rect.top(), metrics.horizontalAdvance(text) + 16, available_rect.height())
        overflow_text = f"+{len(tags) - index} more"
        reserved = metrics.horizontalAdvance(overflow_text) + 8 if index < len(tags) - 1 else 0
        if tag_rect.right() + reserved > available_rect.right():
            tag_rect.setRight(available_rect.right())
            draw_text(painter, tag_rect, overflow_text, theme.get_current().text, 12)
            return
        draw_rounded_rect(painter, tag_rect, theme.apply_alpha(color, 0.14), _LINE_HEIGHT_PX / 2)
        draw_text(painter, tag_rect, text, color, 12, CENTER)
        left = tag_rect.right() + 6
