"""Application-wide preferences: the operator's name and the screen calibration."""

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QLineEdit, QSlider, QWidget

from ecgwin.ui import theme
from ecgwin.ui.context import PX_PER_MM_RANGE, AppContext
from ecgwin.ui.widgets.basics import create_label, set_accessible_name
from ecgwin.ui.widgets.dialogs import FormDialog

CARD_MM = 85.6
"""The long side of a bank or identity card, by ISO/IEC 7810."""
_STEPS_PER_PX = 100


class Ruler(QWidget):
    """A millimeter ruler and a card outline, drawn at the current screen scale."""

    def __init__(self, px_per_mm: float) -> None:
        super().__init__()
        self.px_per_mm = px_per_mm
        self.setMinimumSize(640, 78)

    def set_steps(self, steps: int) -> None:
        self.px_per_mm = steps / _STEPS_PER_PX
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, px_per_mm = theme.get_current(), self.px_per_mm
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            card = QRectF(1, 42, CARD_MM * px_per_mm, 34)
            painter.setPen(QColor(colors.accent))
            painter.setBrush(QColor(colors.accent_soft))
            painter.drawRoundedRect(card, 4, 4)
            painter.setPen(QColor(colors.text))
            painter.drawText(card, Qt.AlignmentFlag.AlignCenter, "The length of a bank card")
            for tick_mm in range(int(self.width() / px_per_mm)):
                x = 1 + tick_mm * px_per_mm
                painter.drawLine(QLineF(x, 0, x, 6 if tick_mm % 5 else 11 if tick_mm % 10 else 17))
                if tick_mm % 10 == 0:
                    painter.drawText(round(x), 32, str(tick_mm // 10) if tick_mm else "cm")


class PreferencesDialog(FormDialog):
    def __init__(self, context: AppContext, parent: QWidget) -> None:
        name, ruler = QLineEdit(context.operator, maxLength=80), Ruler(context.px_per_mm)
        name.setAccessibleName("Your name")
        scale = set_accessible_name(QSlider(Qt.Orientation.Horizontal), "Screen scale")
        scale.setRange(*(round(limit * _STEPS_PER_PX) for limit in PX_PER_MM_RANGE))
        scale.setValue(round(ruler.px_per_mm * _STEPS_PER_PX))
        scale.valueChanged.connect(ruler.set_steps)
        super().__init__(
            parent,
            "Settings",
            create_label("Your name", "heading"),
            create_label("It is recorded with your labels and reports, and in the audit trail.", "muted"),
            name,
            create_label("Screen calibration", "heading"),
            create_label("Hold a ruler or a card to the screen, and slide until they match.", "muted"),
            ruler,
            scale,
            action_text="Save",
        )
        self.name, self.ruler, self.scale = name, ruler, scale


def edit_preferences(context: AppContext, parent: QWidget) -> None:
    dialog = PreferencesDialog(context, parent)
    if dialog.run_modal():
        context.operator = dialog.name.text()
        if dialog.ruler.px_per_mm != context.px_per_mm:
            context.px_per_mm = dialog.ruler.px_per_mm
