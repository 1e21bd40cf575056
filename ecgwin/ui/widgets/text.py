"""Text and rounded-rectangle helpers for custom-painted widgets."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QSizePolicy

from ecgwin.ui.theme import TEXT_PX, get_font
from ecgwin.ui.widgets.basics import TextRole, escape_tooltip

LEFT, CENTER, RIGHT = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignHCenter, Qt.AlignmentFlag.AlignRight


def draw_text(
    painter: QPainter,
    rect: QRectF,
    text: str,
    color: str,
    px: float = TEXT_PX,
    align: Qt.AlignmentFlag = LEFT,
    bold: bool = False,
) -> None:
    """Draw one line, vertically centered in `rect` and elided if it is too long."""
    painter.setFont(get_font(px, bold))
    painter.setPen(QColor(color))
    elided_text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, round(rect.width()))
    painter.drawText(rect, align | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip, elided_text)


def measure_text_px(text: str, px: float = TEXT_PX, bold: bool = False) -> int:
    return QFontMetrics(get_font(px, bold)).horizontalAdvance(text)


def set_elided_text(label: QLabel, text: str, width_px: int | None = None) -> None:
    """Show as much of `text` as fits `width_px`, by default the label's width, and all of it as the tooltip."""
    label.setText(label.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, width_px or label.width()))
    label.setToolTip(escape_tooltip(text))


def draw_rounded_rect(painter: QPainter, rect: QRectF, color: QColor | str, radius: float) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(color))
    painter.drawRoundedRect(rect, radius, radius)


class ElidedLabel(QLabel):
    """A plain-text line that takes the width which its layout leaves, and elides the middle of a longer text."""

    def __init__(self, role: TextRole = None) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, self.width())
            painter.drawText(self.rect(), LEFT | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)
