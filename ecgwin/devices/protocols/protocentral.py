"""ProtoCentral's OpenView packets: ADS1292R, MAX30003 and HealthyPi 5."""

import struct
from typing import NamedTuple

from ecgwin.devices.protocols.decoder import Decoder

_START_BYTES = b"\x0a\xfa"
_HEADER = struct.Struct("<2sHB")
_MAX_PAYLOAD_BYTES = 512


class _PayloadFormat(NamedTuple):
    ecg_format: str
    rate_hz: float
    scale: float = 1.0
    rails: tuple[float, ...] = ()
    is_ambiguous: bool = False
    """Whether other ProtoCentral sensors may send the same packet type and length."""


_AMBIGUITY = (
    "these ProtoCentral packets may come from an ECG board or a pulse oximeter; "
    "for an ADS1292R or MAX30003, select the format ProtoCentral (--device protocentral)"
)
# Zero is not a rail: this board's filter turns any constant input, asystole included, into zeros.
_ADS1292R = _PayloadFormat("<h", 125.0, rails=(-32768, 32767), is_ambiguous=True)
# By packet type and length.
_PAYLOAD_FORMATS = {
    (2, 8): _ADS1292R,
    (2, 9): _ADS1292R,
    (2, 12): _PayloadFormat("<i", 128.0, scale=2**-16, is_ambiguous=True),
    (2, 22): _PayloadFormat("<i", 125.0),
    (3, 50): _PayloadFormat("<8i", 125.0),
}


class ProtoCentralDecoder(Decoder):
    def __init__(self) -> None:
        self._buffer = b""
        self._payload: _PayloadFormat | None = None

    def _decode_samples(self, data: bytes) -> list[float]:
        buffer, position, samples = self._buffer + data, 0, []
        while (start := buffer.find(_START_BYTES, position)) >= 0 and start + _HEADER.size <= len(buffer):
            _, length, packet_type = _HEADER.unpack_from(buffer, start)
            end = start + _HEADER.size + length
            trailer = buffer[end : end + 2]
            if length <= _MAX_PAYLOAD_BYTES and trailer in (b"", b"\x00"):
                break
            if length <= _MAX_PAYLOAD_BYTES and trailer.startswith((b"\x0b", b"\x00\x0b")):
                samples += self._unpack_samples(_PAYLOAD_FORMATS.get((packet_type, length)), buffer[end - length : end])
                position = end
            else:
                position = start + 1
        self._buffer = buffer[start if start >= 0 else max(position, len(buffer) - 1) :]
        return samples

    def _unpack_samples(self, payload: _PayloadFormat | None, content: bytes) -> list[float]:
        # Keep to the first kind of ECG packet, so that two streams are never interleaved.
        self._payload = self._payload or payload
        if payload is None or payload is not self._payload:
            return []
        self.rates_hz, self.rails = (payload.rate_hz,), payload.rails
        self.ambiguity = _AMBIGUITY if payload.is_ambiguous else ""
        return [value * payload.scale for value in struct.unpack_from(payload.ecg_format, content)]
