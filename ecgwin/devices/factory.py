"""Creates the source for a kind of device."""

from ecgwin.core.errors import EcgError
from ecgwin.devices.boards import BOARDS
from ecgwin.devices.polar_source import POLAR_KIND, PolarSource
from ecgwin.devices.serial_source import SerialSource
from ecgwin.devices.source import SignalSource


def create_device_source(
    port: str,
    kind: str | None = None,
    baud: int | None = None,
    rate_hz: float | None = None,
    *,
    last_detected: tuple[str, int] | None = None,
) -> SignalSource:
    """Take `SerialSource`'s arguments. If `kind` is "polar", `port` identifies the sensor."""
    if kind is None or kind in BOARDS:
        return SerialSource(port, kind, baud, rate_hz, last_detected=last_detected)
    if kind != POLAR_KIND:
        raise EcgError(f"device must be one of {', '.join([*BOARDS, POLAR_KIND])}, got {kind!r}")
    if baud is not None or rate_hz is not None:
        raise EcgError("baud rate and sampling rate must be omitted for a Polar H10, which reports its own timing")
    return PolarSource(port)
