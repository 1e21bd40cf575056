"""The selected device and its connection settings, persisted between runs. The field names are the stored keys."""

import json
from dataclasses import asdict, dataclass
from typing import Self

from ecgwin.devices.source import SignalSource
from ecgwin.ui.context import AppContext


@dataclass(frozen=True)
class DeviceSettings:
    """A serial port or a Polar H10's name, or a sound input if `port` is None. A setting of None is autodetected."""

    port: str | None = None
    kind: str | None = None
    baud: int | None = None
    rate_hz: float | None = None
    found_kind: str | None = None
    found_baud: int | None = None
    sound_input: str | None = None
    carrier_hz: float | None = None
    hz_per_mv: float = 100.0

    @classmethod
    def load_last(cls, context: AppContext) -> Self | None:
        return cls.from_json(context.settings.monitor_device.get())

    @classmethod
    def from_json(cls, text: str) -> Self | None:
        try:
            return cls(**json.loads(text))
        except ValueError, TypeError:
            return None

    @property
    def address(self) -> str:
        """Identifies the physical device."""
        return self.port or f"sound input {self.sound_input}"

    def save_as_last(self, context: AppContext) -> None:
        context.settings.monitor_device.set(self.to_json())

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def create_source(self) -> SignalSource:
        if self.port is None:
            from ecgwin.devices.demodulate import Modulation
            from ecgwin.devices.sound import SoundSource

            modulation = Modulation(self.carrier_hz, self.hz_per_mv) if self.carrier_hz else None
            return SoundSource(self.sound_input, modulation)
        from ecgwin.devices.factory import create_device_source

        detected = (self.found_kind, self.found_baud) if self.found_kind and self.found_baud else None
        return create_device_source(self.port, self.kind, self.baud, self.rate_hz, last_detected=detected)
