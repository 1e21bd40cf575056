"""The settings forms of a serial port and of a sound input."""

from contextlib import suppress

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QFormLayout, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.devices.boards import BAUD_RATES, BOARDS
from ecgwin.devices.demodulate import KARDIA, TRANSTELEPHONIC
from ecgwin.devices.sound import list_inputs
from ecgwin.devices.source import MAX_RATE_HZ
from ecgwin.ui.workspaces.monitor.device_settings import DeviceSettings

_DIRECT, _KARDIA, _FM = "Direct: the ECG itself", "KardiaMobile: 19 kHz FM", "FM on another carrier"


class _DeviceForm(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._layout = QFormLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)

    def _add_combo_box(self, name: str, default_text: str, options: dict[str, object], selected: object) -> QComboBox:
        combo = QComboBox(minimumContentsLength=22)
        combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        combo.addItem(default_text)
        for text, value in options.items():
            combo.addItem(text, value)
        combo.setCurrentIndex(max(combo.findData(selected), 0))
        combo.currentIndexChanged.connect(self.changed)
        self._layout.addRow(name, combo)
        return combo

    def _add_spin_box(self, name: str, minimum: float, maximum: float, suffix: str, value: float) -> QDoubleSpinBox:
        field = QDoubleSpinBox(decimals=1, minimum=minimum, maximum=maximum, suffix=suffix)
        field.setValue(value)
        field.valueChanged.connect(self.changed)
        self._layout.addRow(name, field)
        return field


class SerialForm(_DeviceForm):
    def __init__(self, initial: DeviceSettings) -> None:
        super().__init__()
        kinds: dict[str, object] = {board.title: kind for kind, board in BOARDS.items()}
        self.kind = self._add_combo_box("Format", "Detect", kinds, initial.kind)
        self.baud = self._add_combo_box(
            "Baud", "Detect", {str(baud): baud for baud in sorted(BAUD_RATES)}, initial.baud
        )
        self.rate = self._add_spin_box("Sampling rate", 0, MAX_RATE_HZ, " Hz", initial.rate_hz or 0)
        self.rate.setSpecialValueText("Measure")

    def get_device_settings(self, port: str) -> DeviceSettings:
        return DeviceSettings(port, self.kind.currentData(), self.baud.currentData(), self.rate.value() or None)


class SoundForm(_DeviceForm):
    def __init__(self, initial: DeviceSettings) -> None:
        super().__init__()
        self._initial_input = initial.sound_input
        mode = {None: _DIRECT, KARDIA.carrier_hz: _KARDIA}.get(initial.carrier_hz, _FM)
        self.input = self._add_combo_box("Input", "The default input", {}, None)
        self.modulation = self._add_combo_box("Signal", _DIRECT, {_KARDIA: _KARDIA, _FM: _FM}, mode)
        self.carrier = self._add_spin_box(
            "Carrier", 500, 22_000, " Hz", initial.carrier_hz or TRANSTELEPHONIC.carrier_hz
        )
        self.deviation = self._add_spin_box("Scale", 10, 1000, " Hz/mV", initial.hz_per_mv)
        self.modulation.currentIndexChanged.connect(self._apply_modulation)
        self._apply_modulation()

    def get_device_settings(self) -> DeviceSettings:
        carrier_hz = None if self.modulation.currentText() == _DIRECT else self.carrier.value()
        return DeviceSettings(
            sound_input=self.input.currentData(), carrier_hz=carrier_hz, hz_per_mv=self.deviation.value()
        )

    def load_inputs(self) -> None:
        """List the inputs, once. After a failure the preview tries the default input, and reports the error."""
        if self.input.count() == 1:
            with suppress(EcgError):
                for name in list_inputs():
                    self.input.addItem(name, name)
            self.input.setCurrentIndex(max(self.input.findData(self._initial_input), 0))

    def _apply_modulation(self) -> None:
        mode = self.modulation.currentText()
        if mode == _KARDIA:
            self.carrier.setValue(KARDIA.carrier_hz)
            self.deviation.setValue(KARDIA.hz_per_mv)
        for field in (self.carrier, self.deviation):
            field.setEnabled(mode == _FM)
