"""The worklist's table."""

from collections.abc import Collection, Mapping, Sequence

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter
from PySide6.QtWidgets import (
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
)

from ecgwin.analysis.criteria import URGENT_PAUSE_S
from ecgwin.core.formatting import format_duration
from ecgwin.storage.recording_info import StudyStatus
from ecgwin.storage.worklist import WorklistEntry
from ecgwin.ui import theme
from ecgwin.ui.widgets import record_text
from ecgwin.ui.widgets.basics import escape_tooltip
from ecgwin.ui.widgets.text import CENTER, draw_rounded_rect, draw_text

URGENCY_NAMES = {
    "vf": "VF",
    "vt": "VT",
    "av_block_3": "Complete block",
    "av_block_2": "Second-degree block",
    "asystole": "Asystole",
    "pause": f"Pause ≥ {URGENT_PAUSE_S:g} s",
    "afib": "New AF",
}
_WIDTHS = {"Urgency": 160, "Patient": 250, "Recorded": 190, "Findings": 0, "Request": 190, "Status": 170}
_URGENCY, _PATIENT, _RECORDED, _FINDINGS, _REQUEST, _STATUS = range(len(_WIDTHS))
_ROW_HEIGHT_PX, _LINE_HEIGHT_PX, _BADGE_HEIGHT_PX = 46, 18, 22


class WorklistTable(QTreeWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setAllColumnsShowFocus(True)
        self.entries: list[WorklistEntry] = []
        self.setAccessibleName("Worklist")
        self.setHeaderLabels(list(_WIDTHS))
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.setItemDelegate(_CellDelegate(self))
        self.header().setStretchLastSection(False)
        for column, width in enumerate(_WIDTHS.values()):
            self.setColumnWidth(column, width)
        self.header().setSectionResizeMode(_FINDINGS, QHeaderView.ResizeMode.Stretch)

    def get_selected(self) -> list[WorklistEntry]:
        return [self.entries[row] for row in sorted(index.row() for index in self.selectionModel().selectedRows())]

    def set_entries(
        self, entries: Sequence[WorklistEntry], selected_ids: Collection[int], notes: Mapping[int, str]
    ) -> None:
        """Replace the rows without emitting signals. `notes` replace the findings of studies that have none yet."""
        scroll_position = self.verticalScrollBar().value()
        with QSignalBlocker(self):
            self.clear()
            self.entries = list(entries)
            items = [QTreeWidgetItem(_format_cells(entry, notes.get(entry.info.id, ""))) for entry in entries]
            for item in items:
                for column in (_PATIENT, _FINDINGS, _REQUEST):
                    item.setToolTip(column, escape_tooltip(item.text(column).strip()))
            self.addTopLevelItems(items)
            self.setColumnHidden(_REQUEST, not any(entry.indication or entry.referrer for entry in entries))
            selected = [item for item, entry in zip(items, entries, strict=True) if entry.info.id in selected_ids]
            for index, item in enumerate(selected or items[:1]):
                if not index:
                    self.setCurrentItem(item)
                item.setSelected(True)
            self.doItemsLayout()
            self.verticalScrollBar().setValue(scroll_position)


class _CellDelegate(QStyledItemDelegate):
    """Draws a badge, or a line of text above a muted one."""

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return QSize(100, _ROW_HEIGHT_PX)

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        table, colors, cell_rect = self.parent(), theme.get_current(), QRectF(option.rect)
        assert isinstance(table, WorklistTable)
        rect, (text, _, detail) = cell_rect.adjusted(8, 0, -8, 0), index.data().partition("\n")
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(cell_rect, QColor(colors.accent_soft))
        painter.fillRect(QRectF(cell_rect.left(), cell_rect.bottom() - 1, cell_rect.width(), 1), QColor(colors.border))
        if index.column() == _FINDINGS:
            painter.setFont(theme.get_font(theme.TEXT_PX))
            text, detail = _split_list(text, painter.fontMetrics(), rect.width())
        if index.column() not in (_URGENCY, _STATUS):
            line_rect = QRectF(rect.left(), rect.center().y() - _LINE_HEIGHT_PX, rect.width(), _LINE_HEIGHT_PX)
            draw_text(painter, line_rect if detail else rect, text, colors.text, bold=index.column() == _PATIENT)
            draw_text(painter, line_rect.translated(0, _LINE_HEIGHT_PX), detail, colors.muted, 12)
        elif text:
            color = _get_badge_color(table.entries[index.row()], index.column(), colors)
            painter.setFont(theme.get_font(12))
            width = min(painter.fontMetrics().horizontalAdvance(text) + 20, rect.width())
            badge_rect = QRectF(rect.left(), rect.center().y() - _BADGE_HEIGHT_PX / 2, width, _BADGE_HEIGHT_PX)
            draw_rounded_rect(painter, badge_rect, theme.apply_alpha(color, 0.16), _BADGE_HEIGHT_PX / 2)
            draw_text(painter, badge_rect, text, color, 12, CENTER)
        painter.restore()


def _split_list(text: str, metrics: QFontMetrics, width: float) -> tuple[str, str]:
    """Return the comma-separated items of `text` that fit in `width`, at least one, and the others."""
    items = text.split(", ")
    count = next(
        (end for end in range(len(items), 1, -1) if metrics.horizontalAdvance(", ".join(items[:end])) <= width), 1
    )
    return ", ".join(items[:count]), ", ".join(items[count:])


def _get_badge_color(entry: WorklistEntry, column: int, colors: theme.Theme) -> str:
    if column == _URGENCY:
        return {None: colors.muted, "pause": colors.warning, "afib": colors.warning}.get(
            entry.urgent_finding, colors.danger
        )
    return {
        StudyStatus.NEW: colors.text,
        StudyStatus.IN_REVIEW: colors.muted,
        StudyStatus.TO_SIGN: colors.accent,
        StudyStatus.CHANGED: colors.warning,
    }.get(entry.info.status, colors.good)


def _format_cells(entry: WorklistEntry, note: str) -> list[str]:
    info = entry.info
    number = f"No. {info.record_number}" if info.record_number not in ("", info.patient) else ""
    started_text = f"{info.started_at:%Y-%m-%d  %H:%M}" if info.started_at else "Undated"
    rate = f"mean {info.mean_hr_bpm:.0f} /min" if info.mean_hr_bpm else ""
    return [
        "Not assessed" if entry.urgent_finding is None else URGENCY_NAMES.get(entry.urgent_finding, ""),
        f"{info.patient}\n{'  ·  '.join(filter(None, (number, info.source)))}",
        f"{started_text}\n{'  ·  '.join(filter(None, (format_duration(info.duration_s), rate)))}",
        note or record_text.format_findings(info),
        f"{entry.indication}\n{entry.referrer}",
        record_text.STATUS_NAMES[info.status],
    ]
