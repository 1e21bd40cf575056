"""The vital signs and measurements beside the trace."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ecgwin.monitoring.measurements import format_measurements
from ecgwin.monitoring.status import Vitals
from ecgwin.ui import theme
from ecgwin.ui.widgets.output_bars import NO_VALUE
from ecgwin.ui.widgets.text import CENTER, LEFT, RIGHT, draw_rounded_rect, draw_text
from ecgwin.ui.workspaces.monitor.bed_state import BedState

_QUALITY_LABELS = ("None", "Poor", "Poor", "Fair", "Good", "Good")
_BAR_COUNT = len(_QUALITY_LABELS) - 1
_RHYTHM_PX, _MIN_ROW_PX, _MAX_ROW_PX = 38, 46, 84


def count_quality_bars(vitals: Vitals) -> int:
    return round(vitals.quality * _BAR_COUNT)


def draw_quality_bars(painter: QPainter, rect: QRectF, count: int) -> None:
    colors, step = theme.get_current(), rect.width() / _BAR_COUNT
    color = colors.good if count > 3 else colors.warning
    for index in range(_BAR_COUNT):
        height = rect.height() * (index + 2) / (_BAR_COUNT + 1)
        bar = QRectF(rect.left() + index * step, rect.bottom() - height, 0.67 * step, height)
        draw_rounded_rect(painter, bar, color if index < count else colors.border, step / 6)


class VitalsWidget(QWidget):
    """Heart rate with its limits, rhythm, PVCs a minute, signal quality and the median beat's measurements."""

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[str, str] = {}
        self._state: BedState | None = None
        self._rendered_key: tuple[object, ...] = ()
        self.setMinimumHeight(280)
        self.setAccessibleName("Vital signs")
        self.setToolTip("PR, QRS, QTc (Fridericia) and ST (J + 60 ms) are automatic, on the median beat of 30 s.")

    def show_status(self, state: BedState) -> None:
        vitals, stream_info = state.status.vitals, state.status.stream_info
        texts = {"PVCs /min": None if vitals.pvc_per_minute is None else str(vitals.pvc_per_minute), "Signal": ""}
        for name, text in format_measurements(vitals.intervals_ms, vitals.st_mv).items():
            texts[f"{name}, {'mV' if name == 'ST' else 'ms'}"] = text
        values = {name: NO_VALUE if text is None else text for name, text in texts.items()}
        if stream_info and not stream_info.supports_st:
            values["ST, mV"] = "n/a"
        key = (state.heart_rate_text, state.rhythm_text, state.heart_rate_color, values, count_quality_bars(vitals))
        self._state = state
        if (*key, state.status.limits) != self._rendered_key:
            self.values, self._rendered_key = values, (*key, state.status.limits)
            self.setAccessibleDescription(f"Heart rate {key[0]}, {key[1]}")
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (state := self._state):
            return
        colors, limits, vitals, width = theme.get_current(), state.status.limits, state.status.vitals, self.width()
        row_px = min(max(0.15 * self.height(), _MIN_ROW_PX), _MAX_ROW_PX)
        band = QRectF(0, self.height() - 3 * row_px - _RHYTHM_PX - 6, width, _RHYTHM_PX)
        with QPainter(self) as painter:
            top = QRectF(0, 0, width, 16)
            draw_text(painter, top, "Heart rate, /min", colors.muted, 12, LEFT, bold=True)
            draw_text(painter, top, f"limits {limits.brady_bpm}–{limits.tachy_bpm}", colors.muted, 12, RIGHT)
            rate_rect = QRectF(0, 14, width, band.top() - 16)
            rate_px = min(112, rate_rect.height())
            draw_text(painter, rate_rect, state.heart_rate_text, state.heart_rate_color, rate_px, CENTER, bold=True)
            rhythm_color, text = colors.get_rhythm_color(vitals.rhythm), state.rhythm_text
            draw_rounded_rect(painter, band, theme.apply_alpha(rhythm_color, 0.15), 8)
            draw_text(
                painter,
                band,
                text,
                rhythm_color,
                17 if len(text) < 21 else 14 if len(text) < 29 else 12,
                CENTER,
                bold=True,
            )
            for index, (name, value) in enumerate(self.values.items()):
                y = band.bottom() + 6 + (index // 2 + 0.5) * row_px - _MIN_ROW_PX / 2
                cell = QRectF(index % 2 * width / 2, y + 3, width / 2, 15)
                draw_text(painter, cell, name, colors.muted, 12, LEFT, bold=True)
                cell = QRectF(cell.left(), cell.bottom(), width / 2, 28)
                if value:
                    color = colors.muted if value in (NO_VALUE, "n/a") else colors.text
                    draw_text(painter, cell, value, color, 22, LEFT, bold=True)
                else:
                    bars = count_quality_bars(vitals)
                    draw_quality_bars(painter, QRectF(cell.left(), cell.top() + 4, 45, 19), bars)
                    draw_text(painter, cell.adjusted(52, 2, 0, 0), _QUALITY_LABELS[bars], colors.text, 15)
