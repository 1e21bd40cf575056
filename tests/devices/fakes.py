"""Fake boards that emulate vendor firmware on a real pseudo-terminal."""

import os
import select
import struct
import sys
import threading
import time
from ctypes.util import find_library
from pathlib import Path

import numpy as np
import pytest

from ecgwin.devices.source import POLL_INTERVAL_S

TIMEOUT_S = 60


def to_adc_counts(millivolts, rate_hz=360):
    """Return the real ECG as 10-bit ADC counts, resampled to `rate_hz`."""
    offset = np.arange(0, len(millivolts) - 1, 360 / rate_hz)
    return np.clip(np.interp(offset, np.arange(len(millivolts)), millivolts) * 120 + 512, 1, 1022).astype(int)


def encode_text(index, value):
    return b"%d\r\n" % value


def encode_sketch(index, value):
    return b"n:%d,ecg:%d\r\n" % (index % 65536, value)


def encode_olimex(index, value):
    return struct.pack(">3sB6HB", b"\xa5\x5a\x02", index % 256, value, 1, 2, 3, 4, 5, 1)


def encode_chords(index, value, channels=6):
    return struct.pack(f">2sB{channels}HB", b"\xc7\x7c", index % 256, value, *range(channels - 1), 1)


def encode_spikerbox(index, value):
    return bytes([0x80 | value >> 7, value & 0x7F])


def encode_openview(packet_type, payload, trailer=b"\x00\x0b"):
    return struct.pack("<2sHB", b"\x0a\xfa", len(payload), packet_type) + payload + trailer


def encode_ads1292r(index, value):
    return encode_openview(2, struct.pack("<4hB", value, 7, 15, 72, 0))


def encode_healthypi(index, value):
    return encode_openview(2, struct.pack("<i18x", value))


def encode_bitalino(index, value):
    frame = bytes([(value & 0x3F) << 2, value >> 6, index % 16 << 4])
    remainder = 0
    for bit in f"{int.from_bytes(frame):024b}":
        remainder = remainder << 1 | int(bit)
        remainder ^= 0b10011 * (remainder >> 4)
    return frame[:2] + bytes([frame[2] | remainder])


def encode_cyton(index, value):
    return bytes([0xA0, index % 256]) + int(value).to_bytes(3, signed=True) + bytes(range(27)) + b"\xc0"


class FakeBoard:
    """Sends `encode(index, value)` in real time. `port` is a symlink that survives disconnection.

    `replies` maps commands to replies. With a `start` command, it sends nothing until it receives it.
    """

    def __init__(self, directory: Path, encode, values, rate_hz, *, replies=None, start=None):
        if not hasattr(os, "openpty"):
            pytest.skip("needs pseudo-terminals")
        self.port = str(directory / "port")
        self.commands = b""
        self.sent = 0
        self._encode, self._values, self._rate_hz = encode, values, rate_hz
        self._replies, self._start = replies or {}, start
        self._started_s = time.monotonic()
        self.connect_port()

    def connect_port(self):
        import tty

        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        Path(self.port).symlink_to(os.ttyname(self._slave))
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def disconnect_port(self):
        if not self._stop.is_set():
            self._stop.set()
            self._thread.join()
            Path(self.port).unlink()
            os.close(self._master)
            os.close(self._slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.disconnect_port()

    def _count_due_samples(self):
        return min(int((time.monotonic() - self._started_s) * self._rate_hz), len(self._values))

    def _run(self):
        streaming, received, output_buffer, self.sent = (self._start is None, b"", b"", self._count_due_samples())
        while not self._stop.wait(0.01):
            if select.select([self._master], [], [], 0)[0]:
                received += (data := os.read(self._master, 256))
                self.commands += data
                output_buffer += b"".join(reply for command, reply in self._replies.items() if command in received)
                streaming = streaming or self._start in received
                received = b""
            due_count = self._count_due_samples()
            if streaming:
                output_buffer += b"".join(self._encode(i, self._values[i]) for i in range(self.sent, due_count))
            self.sent = due_count
            if output_buffer and select.select([], [self._master], [], 0)[1]:
                output_buffer = output_buffer[os.write(self._master, output_buffer) :]


def collect_samples(source, duration_s):
    """Open a source, and return its stream info and `duration_s` of samples."""
    chunks, deadline_s = [], time.monotonic() + TIMEOUT_S
    try:
        stream_info = source.open(lambda _: None)
        while sum(len(chunk.samples) for chunk in chunks) < duration_s * stream_info.rate_hz:
            assert time.monotonic() < deadline_s
            chunks += source.read()
            time.sleep(POLL_INTERVAL_S)
    finally:
        source.close()
    return stream_info, np.concatenate([chunk.samples for chunk in chunks])


def find_offset(full_signal, part):
    """Return the offset of `part` in `whole`, ignoring gaps. Fails if there is no match."""
    is_valid = np.isfinite(part)
    for start in np.flatnonzero(np.isclose(full_signal[: len(full_signal) - len(part) + 1], part[0], atol=1e-5)):
        if np.allclose(full_signal[start : start + len(part)][is_valid], part[is_valid], atol=1e-5):
            return start
    raise AssertionError("the samples are not those that were sent")


def wait_until(condition):
    deadline_s = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.02)
    return result


def make_alsa_environment(directory):
    """Return an environment whose ALSA device `ecgfile` reads in.raw and writes out.raw in `directory`."""
    if sys.platform != "linux" or not find_library("portaudio"):
        pytest.skip("needs ALSA and PortAudio")
    (directory / "in.raw").touch()
    files = f'file "{directory}/out.raw" infile "{directory}/in.raw" format "raw"'
    (directory / ".asoundrc").write_text(f"pcm.ecgfile {{ type file slave.pcm {{ type null }} {files} }}")
    return os.environ | {"HOME": str(directory)}
