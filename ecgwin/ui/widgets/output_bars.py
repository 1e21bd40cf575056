"""The classic network's outputs as bars."""

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ecgwin.analysis.classic.network import select_classes
from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import get_display_name
from ecgwin.core.labels import PAPER_CLASSES
from ecgwin.ui import theme
from ecgwin.ui.widgets.basics import escape_tooltip
from ecgwin.ui.widgets.text import LEFT, RIGHT, draw_rounded_rect, draw_text

NO_VALUE = "– –"
_SHORT_NAMES = {"vt": "VT", "apc": "APC", "rbbb": "RBBB", "lbbb": "LBBB", "sinus": "Normal sinus"}


class OutputBars(QWidget):
    """A bar for each output of the classic network at the last beat. The decision is highlighted."""

    def __init__(self, compact: bool = False) -> None:
        """If `compact`, each bar is beside its name instead of under it."""
        super().__init__()
        self._compact = compact
        self.class_names: tuple[str, ...] = PAPER_CLASSES
        self.outputs: FloatArray | None = None
        self.setMinimumHeight(150)
        self.setAccessibleName("Outputs of the classic network")
        self.setToolTip(
            escape_tooltip(
                "The 2001 paper's network, at the last beat. Its class is the largest output over 0.5.\n"
                "It is often wrong on new patients, and drives no alarm."
            )
        )

    @property
    def undecided(self) -> bool:
        """Whether there are outputs for a beat but they select no class."""
        return self.outputs is not None and not 0 <= select_classes(self.outputs[None])[0] < len(self.class_names)

    def show_outputs(self, class_names: tuple[str, ...], outputs: FloatArray | None) -> None:
        if outputs is not None and len(outputs) != len(class_names):
            outputs = None
        if outputs is not self.outputs or class_names != self.class_names:
            self.class_names, self.outputs = class_names, outputs
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, count = theme.get_current(), len(self.class_names)
        outputs = np.zeros(count) if self.outputs is None else self.outputs
        decision = int(select_classes(outputs[None])[0])
        height, width = min(self.height() / count, 34), self.width()
        with QPainter(self) as painter:
            for index, (name, output) in enumerate(zip(self.class_names, outputs.tolist(), strict=True)):
                line, selected = QRectF(0, index * height, width, height), index == decision
                text_rect = line.adjusted(0, 0, 0, 0 if self._compact else -min(8, height / 4))
                color = colors.text if selected else colors.muted
                draw_text(
                    painter, text_rect, _SHORT_NAMES.get(name) or get_display_name(name), color, 12, LEFT, selected
                )
                value = NO_VALUE if self.outputs is None else f"{output:.2f}"
                draw_text(painter, text_rect, value, color, 12, RIGHT, selected)
                track = QRectF(0, text_rect.center().y() + 8, width, 4)
                if self._compact:
                    track = QRectF(0.5 * width, line.center().y() - 2, 0.5 * width - 36, 4)
                draw_rounded_rect(painter, track, colors.border, 2)
                track.setWidth(track.width() * output)
                draw_rounded_rect(painter, track, colors.accent if selected else colors.muted, 2)
