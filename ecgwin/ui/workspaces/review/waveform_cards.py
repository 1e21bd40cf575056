"""A grid of cards, each of which superimposes waveforms in every analyzed lead."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QItemSelectionModel, QModelIndex, QPersistentModelIndex, QRectF, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPixmap
from PySide6.QtWidgets import (
    QAbstractItemView,
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import BEAT_LETTERS
from ecgwin.core.labels import Beat
from ecgwin.review.waveforms import AFTER_S, BEFORE_S, OFFSETS_S
from ecgwin.ui import theme
from ecgwin.ui.widgets import text
from ecgwin.ui.widgets.paper import create_polygon

CAPTION_PX, PADDING_PX = 22, 6
LEADS_PER_COLUMN = 3
_TRACE_SIZES_PX = {1: (96, 74), 2: (96, 48)}
_SMALL_TRACE_SIZE_PX = (80, 40)


@dataclass(frozen=True, eq=False)
class WaveformCard:
    kind: Beat
    is_labeled: bool
    caption: str
    description: str
    waveforms: Sequence[FloatArray]
    """For each lead, rows sampled at `OFFSETS_S`."""
    note: str = ""


def draw_superimposed(painter: QPainter, box: QRectF, waveforms: FloatArray, height: float, color: str) -> None:
    """Superimpose `waveforms`, sampled at `OFFSETS_S`, in a box that spans `height` signal units."""
    mean_waveform = waveforms.mean(axis=0)
    offsets = (mean_waveform.max() + mean_waveform.min()) / 2 - waveforms
    points = np.empty((*waveforms.shape, 2))
    points[..., 0] = box.left() + (OFFSETS_S + BEFORE_S) / (BEFORE_S + AFTER_S) * box.width()
    points[..., 1] = box.center().y() + (offsets / height).clip(-0.5, 0.5) * box.height()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(theme.apply_alpha(color, max(0.4, 1 - len(waveforms) / 25)), 0))
    for line in points:
        painter.drawPolyline(create_polygon(line))


def compute_common_amplitude(waveforms: Sequence[FloatArray]) -> float:
    """Return one vertical scale for several waveform sets, so that their amplitudes are comparable."""
    amplitudes = sorted(sorted(np.ptp(group, axis=1).tolist())[len(group) // 2] for group in waveforms) or [0]
    return 1.1 * float(amplitudes[int(0.85 * len(amplitudes))]) + 1e-6


class _CardDelegate(QStyledItemDelegate):
    def __init__(self, parent: QListWidget) -> None:
        super().__init__(parent)
        self.set_cards([], [""])

    def set_cards(self, cards: Sequence[WaveformCard], lead_names: Sequence[str]) -> None:
        self._cards, self._lead_names, count = cards, lead_names, len(lead_names)
        self._amplitudes = [compute_common_amplitude([card.waveforms[row] for card in cards]) for row in range(count)]
        self._pixmap_cache: dict[tuple[int, bool, float], QPixmap] = {}
        self._trace_size = width, height = _TRACE_SIZES_PX.get(count, _SMALL_TRACE_SIZE_PX)
        width, height = width * math.ceil(count / LEADS_PER_COLUMN), height * min(count, LEADS_PER_COLUMN)
        self._size = QSize(width + 2 * PADDING_PX, height + CAPTION_PX + PADDING_PX)

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return self._size

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        colors, box = theme.get_current(), QRectF(option.rect).adjusted(2.5, 2.5, -2.5, -2.5)
        selected = QStyle.StateFlag.State_Selected in option.state
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        focused = QStyle.StateFlag.State_HasFocus in option.state
        painter.setPen(QPen(QColor(colors.accent if selected or focused else colors.border), 2 if selected else 1))
        painter.setBrush(QColor(colors.accent_soft if selected else colors.window))
        painter.drawRoundedRect(box, 7, 7)
        key = (index.row(), colors.dark, painter.device().devicePixelRatioF())
        if key not in self._pixmap_cache:
            self._pixmap_cache[key] = self._render_card(self._cards[index.row()], colors, key[2])
        painter.drawPixmap(option.rect.topLeft(), self._pixmap_cache[key])
        painter.restore()

    def _render_card(self, card: WaveformCard, colors: theme.Theme, pixel_ratio: float) -> QPixmap:
        pixmap = QPixmap(self._size * pixel_ratio)
        pixmap.setDevicePixelRatio(pixel_ratio)
        pixmap.fill(Qt.GlobalColor.transparent)
        color, (width, height) = colors.get_beat_color(card.kind), self._trace_size
        caption = QRectF(9, 4, self._size.width() - 18, CAPTION_PX - 2)
        with QPainter(pixmap) as painter:
            for index, waveforms in enumerate(card.waveforms):
                column, row = divmod(index, LEADS_PER_COLUMN)
                box = QRectF(PADDING_PX + column * width, CAPTION_PX + row * height, width - 2, height)
                # A card too tall for the common scale gets its own, rather than being clipped.
                amplitude = max(self._amplitudes[index], compute_common_amplitude([waveforms]))
                draw_superimposed(painter, box, waveforms, amplitude, color)
                if len(card.waveforms) > 1:
                    text.draw_text(
                        painter, QRectF(box.x() + 2, box.y(), 30, 12), self._lead_names[index], colors.muted, 9
                    )
            text.draw_text(painter, caption, BEAT_LETTERS[card.kind] + " ✓" * card.is_labeled, color, 14, bold=True)
            text.draw_text(painter, caption, card.caption, colors.text, 12, text.RIGHT)
            text.draw_text(painter, caption.translated(0, 14), card.note, colors.warning, 10, text.RIGHT)
        return pixmap


class CardList(QListWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setMovement(QListWidget.Movement.Static)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setUniformItemSizes(True)
        self._delegate = _CardDelegate(self)
        self.setItemDelegate(self._delegate)

    @property
    def selected_rows(self) -> list[int]:
        return [index.row() for index in self.selectedIndexes()]

    def show_cards(self, cards: Sequence[WaveformCard], lead_names: Sequence[str]) -> None:
        """Replace the cards, keeping the scroll position and the current row, and clearing the selection silently."""
        scroll_position, current = self.verticalScrollBar().value(), self.currentRow()
        with QSignalBlocker(self):
            self.clear()
            self._delegate.set_cards(cards, lead_names)
            for card in cards:
                item = QListWidgetItem(self)
                item.setToolTip(card.description)
                item.setData(Qt.ItemDataRole.AccessibleTextRole, card.description)
            self.doItemsLayout()
            self.setCurrentRow(min(current, len(cards) - 1), QItemSelectionModel.SelectionFlag.NoUpdate)
        self.verticalScrollBar().setValue(scroll_position)

    def select_rows_silently(self, rows: Sequence[int]) -> None:
        with QSignalBlocker(self):
            self.clearSelection()
            for row in rows:
                self.item(row).setSelected(True)
            if rows and self.currentRow() not in rows:
                self.setCurrentRow(rows[0], QItemSelectionModel.SelectionFlag.NoUpdate)
