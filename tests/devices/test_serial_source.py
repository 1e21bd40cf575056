import errno
import os
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
import serial

from ecgwin.core.errors import EcgError
from ecgwin.devices import autodetect, port
from ecgwin.devices.port import SerialConnection
from ecgwin.devices.serial_source import SerialSource
from tests.devices import fakes
from tests.devices.fakes import FakeBoard, collect_samples, find_offset, to_adc_counts

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")

CYTON = {b"v": b"OpenBCI V3 8-16 channel\n$$$", b"x1060100X": b"Success$$$"}
# The kind, its frames, its rate, how it is started, and millivolts from counts where the scale is known.
BOARDS = {
    "text": ("text", fakes.encode_text, 192, {}, None),
    "sketch": ("text", fakes.encode_sketch, 360, {}, None),
    "olimex": ("olimex", fakes.encode_olimex, 250, {}, None),
    "protocentral": ("protocentral", fakes.encode_healthypi, 125, {}, None),
    "spikerbox": ("spikerbox", fakes.encode_spikerbox, 10_000, {}, None),
    "chords": (
        "chords",
        partial(fakes.encode_chords, channels=4),
        500,
        {"replies": {b"WHORU\n": b"NPG-LITE\r\n"}, "start": b"START\n"},
        None,
    ),
    "bitalino": (
        "bitalino",
        fakes.encode_bitalino,
        1000,
        {"replies": {b"\x07": b"BITalino_v5.2\n"}, "start": b"\x09"},
        lambda values: (values / 1024 - 0.5) * 3,
    ),
    "cyton": ("cyton", fakes.encode_cyton, 250, {"replies": CYTON, "start": b"b"}, lambda v: v * 0.02235174e-3),
}


@pytest.fixture(scope="module")
def connected_boards(real_ecg, tmp_path_factory):
    """Connect all boards concurrently, since each spends seconds waiting."""

    def connect_board(directory, kind, encode, rate_hz, behavior, _):
        values = to_adc_counts(real_ecg.samples[: 90 * 360], rate_hz)
        with FakeBoard(directory, encode, values, rate_hz, **behavior) as board:
            source = SerialSource(board.port)
            return source, values, *collect_samples(source, 4)

    with ThreadPoolExecutor(len(BOARDS)) as pool:
        yield {name: pool.submit(connect_board, tmp_path_factory.mktemp(name), *BOARDS[name]) for name in BOARDS}


@pytest.mark.parametrize("name", BOARDS)
def test_port_alone_detects_board_and_sampling_rate(connected_boards, name):
    kind, _, rate_hz, _, millivolts = BOARDS[name]
    source, sent, stream_info, samples = connected_boards[name].result()
    assert (source.kind, stream_info.calibrated) == (kind, bool(millivolts))
    assert stream_info.rate_hz == pytest.approx(min(rate_hz, 1000), rel=0.02)
    assert np.isfinite(samples).mean() > 0.95
    if name == "spikerbox":
        correlation = np.correlate(sent[:200_000:10] - sent.mean(), samples[:3000] - samples[:3000].mean())
        start = correlation.argmax()
        assert np.corrcoef(sent[::10][start : start + 3000], samples[:3000])[0, 1] > 0.99
    else:
        find_offset(millivolts(sent) if millivolts else sent, samples[:400])


def test_last_detected_board_is_started_first_and_stopped_on_close(tmp_path, real_ecg):
    values = to_adc_counts(real_ecg.samples, 250)
    with FakeBoard(tmp_path, fakes.encode_cyton, values, 250, replies=CYTON, start=b"b") as board:
        collect_samples(SerialSource(board.port, rate_hz=250, last_detected=("cyton", 115200)), 0.2)
        fakes.wait_until(lambda: board.commands == b"sv\nx1060100Xbs")


def test_streaming_board_receives_no_commands(tmp_path, real_ecg):
    with FakeBoard(tmp_path, fakes.encode_olimex, to_adc_counts(real_ecg.samples), 250) as board:
        collect_samples(SerialSource(board.port, rate_hz=250), 0.2)
        assert board.commands == b""


def test_missing_or_busy_port_raises_one_line_error(tmp_path):
    with pytest.raises(EcgError, match="no such port"):
        collect_samples(SerialSource(str(tmp_path / "absent")), 1)
    with FakeBoard(tmp_path, fakes.encode_text, [], 360) as board:
        first = SerialConnection(board.port, 9600, lambda: None)
        with pytest.raises(EcgError, match="busy"):
            collect_samples(SerialSource(board.port), 1)
        first.close()


@pytest.mark.parametrize(("code", "expected_message"), [(errno.EACCES, "busy"), (errno.ENOENT, "no such port")])
def test_windows_open_failure_names_its_cause(monkeypatch, code, expected_message):
    monkeypatch.setattr(port, "sys", Mock(platform="win32"))
    monkeypatch.setattr(port, "os", Mock(open=Mock(side_effect=OSError(code, "localized text"))))
    monkeypatch.setattr(serial, "serial_for_url", Mock(side_effect=serial.SerialException("could not open port")))
    with pytest.raises(EcgError, match=expected_message):
        SerialConnection("COM3", 9600, lambda: None)


@pytest.mark.parametrize(("values", "expected_message"), [([], "sends nothing"), ([5] * 9000, "not in the format")])
def test_silent_or_unknown_device_raises_specific_error(tmp_path, monkeypatch, values, expected_message):
    monkeypatch.setattr(autodetect, "DETECTION_TIMEOUT_S", 0.1)
    monkeypatch.setattr(autodetect, "_BOOT_TIME_S", 0.5)
    with (
        FakeBoard(tmp_path, fakes.encode_olimex, values, 250) as board,
        pytest.raises(EcgError, match=expected_message),
    ):
        collect_samples(SerialSource(board.port, "text", 9600), 1)


def test_baud_rate_is_detected_by_scanning():
    class FakeConnection:
        """Returns garbage at every baud rate but one, like a real UART."""

        path, baud = "link", 115200

        def set_baud(self, baud):
            self.baud = baud

        def poll_data(self, duration_s):
            rng = np.random.default_rng(0)
            for index in range(40):
                yield fakes.encode_olimex(index, 512) if self.baud == 57600 else rng.bytes(200)

    connection = FakeConnection()
    detected = autodetect.detect_board(connection, list(autodetect.BOARDS), list(autodetect.BAUD_RATES), lambda _: None)
    assert (detected.kind, connection.baud) == ("olimex", 57600)


@pytest.mark.parametrize("options", [{}, {"last_detected": ("chords", 230400)}])
def test_cyton_is_detected_without_receiving_chords_query(tmp_path, real_ecg, options):
    with FakeBoard(
        tmp_path, fakes.encode_cyton, to_adc_counts(real_ecg.samples), 250, replies=CYTON, start=b"b"
    ) as board:
        source = SerialSource(board.port, rate_hz=250, **options)
        collect_samples(source, 0.1)
    assert source.kind == "cyton"
    assert b"H" not in board.commands


def test_cyton_selected_as_chords_never_receives_chords_query(tmp_path, monkeypatch):
    monkeypatch.setattr(autodetect, "DETECTION_TIMEOUT_S", 0.1)
    with (
        FakeBoard(tmp_path, fakes.encode_cyton, [], 250, replies=CYTON, start=b"b") as board,
        pytest.raises(EcgError, match="not in the format"),
    ):
        collect_samples(SerialSource(board.port, "chords"), 1)
    assert b"H" not in board.commands


def test_cyton_dongle_without_board_reports_board_is_off(tmp_path):
    answers = {b"v": b"Failure: Communications timeout - Device failed to poll Host$$$"}
    with (
        FakeBoard(tmp_path, fakes.encode_cyton, [], 250, replies=answers, start=b"b") as board,
        pytest.raises(EcgError, match="switch the board on"),
    ):
        collect_samples(SerialSource(board.port, "cyton"), 1)


@pytest.mark.parametrize("payload_format", ["<H7x", "<i8x"], ids=["pulse_express", "afe4490"])
@pytest.mark.parametrize("remembered", [None, ("protocentral", 57600)])
def test_pulse_oximeter_is_never_detected_as_ecg(tmp_path, payload_format, remembered):
    def encode_packet(index, value):
        return fakes.encode_openview(2, struct.pack(payload_format, value))

    with (
        FakeBoard(tmp_path, encode_packet, range(20_000, 30_000), 100) as board,
        pytest.raises(EcgError, match="pulse oximeter"),
    ):
        collect_samples(SerialSource(board.port, rate_hz=100, last_detected=remembered), 0.1)


def test_ads1292r_zeros_are_samples_and_not_lead_off(tmp_path):
    with FakeBoard(tmp_path, fakes.encode_ads1292r, [0] * 9000, 125) as board:
        _, samples = collect_samples(SerialSource(board.port, "protocentral", rate_hz=125), 1)
    assert np.count_nonzero(samples == 0) >= 100


@pytest.mark.skipif(sys.platform != "linux", reason="needs the TIOCGEXCL ioctl")
def test_open_port_is_exclusive_until_closed(tmp_path):
    import fcntl

    def is_exclusive(descriptor):
        tiocgexcl = 0x80045440
        return any(fcntl.ioctl(descriptor, tiocgexcl, bytes(4)))

    with FakeBoard(tmp_path, fakes.encode_text, [], 360) as board:
        descriptor = os.open(board.port, os.O_RDONLY | os.O_NOCTTY)
        connection = SerialConnection(board.port, 9600, lambda: None)
        states = [is_exclusive(descriptor)]
        connection.close()
        states.append(is_exclusive(descriptor))
        os.close(descriptor)
    assert states == [True, False]
