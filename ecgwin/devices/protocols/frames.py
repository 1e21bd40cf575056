"""Decoders for fixed-size frames with a counter: Olimex, Chords, BITalino and Cyton."""

import re
from abc import abstractmethod

from ecgwin.devices.protocols.decoder import Decoder, FrameCounter


class FixedFrameDecoder(Decoder):
    """Synchronizes byte by byte until `sync_frame_count` valid frames have consecutive counters."""

    frame_bytes: int
    counter_period = 256
    counter_modulus = 256
    sync_frame_count = 1

    def __init__(self) -> None:
        self._buffer = b""
        self._counter = FrameCounter(self.counter_modulus)
        self._expected_count: int | None = None

    @abstractmethod
    def _parse_frame(self, frame: bytes) -> tuple[int, float] | None:
        """Return the counter and the sample, or None if the frame is invalid."""

    def _decode_samples(self, data: bytes) -> list[float]:
        buffer, start, samples = self._buffer + data, 0, []
        while start + self.frame_bytes <= len(buffer):
            frame = self._parse_frame(buffer[start : start + self.frame_bytes])
            if frame and frame[0] != self._expected_count:
                if start + self.sync_frame_count * self.frame_bytes > len(buffer):
                    break
                if not self._confirm_sync(buffer, start, frame[0]):
                    frame = None
            if frame:
                samples += self._add_frame(*frame)
            self._expected_count = (frame[0] + 1) % self.counter_modulus if frame else None
            start += self.frame_bytes if frame else 1
        self._buffer = buffer[start:]
        return samples

    def _add_frame(self, count: int, value: float) -> list[float]:
        return self._counter.add_frame(count, value)

    def _confirm_sync(self, buffer: bytes, start: int, count: int) -> bool:
        for frame_offset in range(1, self.sync_frame_count):
            frame = self._parse_frame(
                buffer[start + frame_offset * self.frame_bytes : start + (frame_offset + 1) * self.frame_bytes]
            )
            if not frame or frame[0] != (count + frame_offset) % self.counter_modulus:
                return False
        return True


class _AdcFrameDecoder(FixedFrameDecoder):
    """A header, a counter, big-endian samples and a trailer byte. The ECG is on the first channel."""

    def __init__(self, header: bytes, channel_count: int, bits: int, trailer: bytes) -> None:
        super().__init__()
        self.frame_bytes = len(header) + 2 * channel_count + 2
        self.rails = (0, 2**bits - 1)
        sample_pattern = rb"[\x00-\x%02x]." % (2 ** (bits - 8) - 1)
        frame_pattern = b"%b(.)(%b)(?:%b){%d}%b" % (
            re.escape(header),
            sample_pattern,
            sample_pattern,
            channel_count - 1,
            trailer,
        )
        self._frame_pattern = re.compile(frame_pattern, re.DOTALL)

    def _parse_frame(self, frame: bytes) -> tuple[int, float] | None:
        match = self._frame_pattern.match(frame)
        return (match[1][0], int.from_bytes(match[2])) if match else None


class OlimexDecoder(_AdcFrameDecoder):
    # Sold as 256 Hz, but the demo's timer is set to 4 ms.
    rates_hz = (250.0, 256.0)

    def __init__(self) -> None:
        super().__init__(b"\xa5\x5a\x02", channel_count=6, bits=10, trailer=rb"[\x00-\x0f]")


class ChordsDecoder(_AdcFrameDecoder):
    def __init__(self, channel_count: int, bits: int, rate_hz: float) -> None:
        super().__init__(b"\xc7\x7c", channel_count, bits, trailer=b"\x01")
        self.rates_hz = (rate_hz,)


def _compute_crc4_step(byte: int) -> int:
    for bit in range(11, 3, -1):
        if byte >> bit & 1:
            byte ^= 0b10011 << (bit - 4)
    return byte


class BitalinoDecoder(FixedFrameDecoder):
    """One channel. Frames have no sync byte, only a 4-bit CRC."""

    frame_bytes = 3
    counter_period = counter_modulus = 16
    sync_frame_count = 4
    rates_hz = (1000.0,)
    calibrated = True
    _MV_PER_COUNT = 3 / 1024
    rails = (-512 * _MV_PER_COUNT, 511 * _MV_PER_COUNT)
    _REMAINDERS = tuple(map(_compute_crc4_step, range(1 << 12)))

    def _parse_frame(self, frame: bytes) -> tuple[int, float] | None:
        remainder = 0
        for byte in frame[0], frame[1], frame[2] & 0xF0:
            remainder = self._REMAINDERS[remainder << 8 | byte]
        if remainder != frame[2] & 0x0F:
            return None
        return frame[2] >> 4, (((frame[1] & 0x0F) << 6 | frame[0] >> 2) - 512) * self._MV_PER_COUNT


class CytonDecoder(FixedFrameDecoder):
    """Channel 1 at a gain of 24. With a Daisy module, only frames with odd counters carry it."""

    frame_bytes = 33
    sync_frame_count = 2
    calibrated = True
    _MV_PER_COUNT = 4500 / 24 / (2**23 - 1)
    rails = (-(2**23) * _MV_PER_COUNT, (2**23 - 1) * _MV_PER_COUNT)

    def __init__(self, *, daisy: bool = False) -> None:
        super().__init__()
        self._daisy = daisy
        self.counter_period = 128 if daisy else 256
        self.rates_hz = (125.0 if daisy else 250.0,)
        self._counter = FrameCounter(self.counter_period)

    def _parse_frame(self, frame: bytes) -> tuple[int, float] | None:
        if frame[0] != 0xA0 or frame[32] >> 4 != 0xC:
            return None
        return frame[1], int.from_bytes(frame[2:5], signed=True) * self._MV_PER_COUNT

    def _add_frame(self, count: int, value: float) -> list[float]:
        if not self._daisy:
            return super()._add_frame(count, value)
        return super()._add_frame(count // 2, value) if count % 2 else []
