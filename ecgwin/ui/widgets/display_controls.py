"""Speed, gain and filter controls. Each button shows its current setting."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QWidget

from ecgwin.dsp.display_filters import HIGH_PASS_HZ, LOW_PASS_HZ, MAINS_HZ, DisplayFilters
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import add_action, add_option, create_menu_button, create_row
from ecgwin.ui.widgets.display_settings import DEFAULT_GAIN, DisplaySettings
from ecgwin.ui.widgets.paper import GAINS_MM_PER_MV, SPEEDS_MM_PER_S


class DisplayControls(QWidget):
    changed = Signal()

    def __init__(self, context: AppContext, workspace: str = "monitor", filters: DisplayFilters | None = None) -> None:
        """Settings are stored per `workspace`. `filters` is the default."""
        super().__init__()
        self._context, self._workspace = context, workspace
        self._calibrated = True
        self.view = _load_view(context, workspace, filters or DisplayFilters())
        self.speed = create_menu_button(self._list_speeds, "Sweep speed  ([ and ])", "flat")
        self.gain = create_menu_button(self._list_gains, "Gain  (- and +)", "flat")
        self.filters = create_menu_button(self._list_filters, "Filters change the display, never the record", "flat")
        add_action(self, "Slower sweep", "[", partial(self.adjust_speed, -1))
        add_action(self, "Faster sweep", "]", partial(self.adjust_speed, 1))
        add_action(self, "Decrease gain", "-", partial(self._step_gain, -1))
        add_action(self, "Increase gain", ["+", "="], partial(self._step_gain, 1))
        add_action(self, "Display filters", "Ctrl+F", self.filters.showMenu)
        self.setLayout(create_row(self.speed, self.gain, self.filters, spacing=0))
        context.scale_changed.connect(self._update_scale)
        self._update_button_texts()

    def set_calibrated(self, calibrated: bool) -> None:
        self._calibrated = calibrated
        self._update_button_texts()

    def update_view(
        self, *, mm_per_s: float | None = None, mm_per_mv: float | None = None, filters: DisplayFilters | None = None
    ) -> None:
        """Apply and save the given settings. None keeps a setting."""
        self.view = view = DisplaySettings(
            self.view.px_per_mm,
            mm_per_s or self.view.mm_per_s,
            mm_per_mv or self.view.mm_per_mv,
            filters or self.view.filters,
        )
        values = {
            "mm_per_s": view.mm_per_s,
            "mm_per_mv": view.mm_per_mv,
            "low_pass": view.filters.low_pass,
            "wander": view.filters.wander,
            "mains_hz": view.filters.mains_hz,
        }
        for key, value in values.items():
            self._context.settings.file.setValue(f"{self._workspace}/{key}", 0 if value is None else value)
        self._update_button_texts()
        self.changed.emit()

    def adjust_speed(self, step: int) -> None:
        self.update_view(mm_per_s=_find_neighbor(SPEEDS_MM_PER_S, self.view.mm_per_s, step))

    def _step_gain(self, step: int) -> None:
        self.update_view(mm_per_mv=_find_neighbor(GAINS_MM_PER_MV, self.view.mm_per_mv, step))

    def _update_scale(self) -> None:
        self.view = replace(self.view, px_per_mm=self._context.px_per_mm)
        self.update_view()

    def _format_gain(self, gain: float) -> str:
        return f"{gain:g} mm/mV" if self._calibrated else f"Uncalibrated ×{gain / DEFAULT_GAIN:g}"

    def _update_button_texts(self) -> None:
        name = self.view.filters.name
        self.speed.setText(f"{self.view.mm_per_s:g} mm/s")
        self.gain.setText(self._format_gain(self.view.mm_per_mv))
        self.filters.setText(name[0].upper() + name[1:])

    def _list_speeds(self, menu: QMenu) -> None:
        for speed in SPEEDS_MM_PER_S:
            add_option(menu, f"{speed:g} mm/s", speed == self.view.mm_per_s, partial(self.update_view, mm_per_s=speed))

    def _list_gains(self, menu: QMenu) -> None:
        for gain in GAINS_MM_PER_MV:
            add_option(
                menu, self._format_gain(gain), gain == self.view.mm_per_mv, partial(self.update_view, mm_per_mv=gain)
            )

    def _list_filters(self, menu: QMenu) -> None:
        current_filters = self.view.filters
        options = [
            (
                f"Muscle noise: {LOW_PASS_HZ:g} Hz low-pass",
                current_filters.low_pass,
                replace(current_filters, low_pass=not current_filters.low_pass),
            ),
            (
                f"Baseline wander: {HIGH_PASS_HZ:g} Hz high-pass",
                current_filters.wander,
                replace(current_filters, wander=not current_filters.wander),
            ),
        ]
        for mains_hz in MAINS_HZ:
            checked = current_filters.mains_hz == mains_hz
            options.append(
                (
                    f"Mains hum: {mains_hz} Hz notch",
                    checked,
                    replace(current_filters, mains_hz=None if checked else mains_hz),
                )
            )
        for text, checked, toggled in options:
            add_option(menu, text, checked, partial(self.update_view, filters=toggled))


def _find_neighbor(values: Sequence[float], value: float, step: int) -> float:
    """Return the element `step` positions after `value`, clamped to the ends of `values`."""
    return values[min(max(values.index(value) + step, 0), len(values) - 1)]


def _load_view(context: AppContext, workspace: str, filters: DisplayFilters) -> DisplaySettings:
    default = DisplaySettings(context.px_per_mm)
    speed = context.settings.get_option(f"{workspace}/mm_per_s", default.mm_per_s).get()
    gain = context.settings.get_option(f"{workspace}/mm_per_mv", default.mm_per_mv).get()
    return DisplaySettings(
        default.px_per_mm,
        speed if speed in SPEEDS_MM_PER_S else default.mm_per_s,
        gain if gain in GAINS_MM_PER_MV else default.mm_per_mv,
        DisplayFilters(
            context.settings.get_option(f"{workspace}/low_pass", filters.low_pass).get(),
            context.settings.get_option(f"{workspace}/wander", filters.wander).get(),
            context.settings.get_option(f"{workspace}/mains_hz", filters.mains_hz or 0).get() or None,
        ),
    )
