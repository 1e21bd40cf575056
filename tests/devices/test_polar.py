import asyncio
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import bleak
import numpy as np
import pytest
from bleak.exc import BleakBluetoothNotAvailableError, BleakBluetoothNotAvailableReason
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ecgwin import formats
from ecgwin.api import Recording, analyze
from ecgwin.cli.main import main
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Cancelled
from ecgwin.core.recording import CHEST_STRAP_LEAD
from ecgwin.devices import polar_source
from ecgwin.devices.polar_source import PolarSource, scan_polar_sensors
from ecgwin.devices.polar_timeline import PolarTimeline
from ecgwin.devices.protocols.polar import decode_ecg_frame
from ecgwin.devices.simulator import simulate_lead
from ecgwin.dsp.resample import resample_signal
from ecgwin.storage.store import Store
from tests.devices.fake_polar import FRAME_SAMPLES, SENSOR, START, STOP, FakePolar, encode_frames
from tests.devices.fakes import wait_until

RATE_HZ = 132.0
FRAME_S = FRAME_SAMPLES / RATE_HZ
ACCELERATION_FRAME = bytes.fromhex("02 00 94 35 77 00 00 00 00 00 01 02 03")


@pytest.fixture(autouse=True)
def short_retry_interval(monkeypatch):
    monkeypatch.setattr(polar_source, "RETRY_INTERVAL_S", 0.05)


@pytest.fixture(scope="module")
def ecg_mv(real_ecg):
    return resample_signal(real_ecg.samples[: 30 * 360], 360, RATE_HZ)[: 40 * FRAME_SAMPLES].round(3)


@pytest.fixture(scope="module")
def frames(ecg_mv):
    return encode_frames(ecg_mv, RATE_HZ)


def read_samples(source):
    return np.concatenate([chunk.samples for chunk in source.read() + source.flush()])


def record_stream(stream):
    has_ended = []
    with closing(PolarSource("c1d2e3f4", FakePolar([*stream, has_ended.append]))) as source:
        stream_info = source.open(str)
        wait_until(lambda: has_ended)
        return stream_info, read_samples(source)


@pytest.mark.parametrize(
    ("data", "expected_ns", "expected_uv"),
    [
        ("00 00 94 35 77 00 00 00 00 00 02 80 FF 02 80 00", 2_000_000_000, [-32766, 32770]),
        ("00 3A D2 30 03 C2 4F 52 08 00 8B FF FF 99 FF FF AE FF FF", 599629395089478202, [-117, -103, -82]),
    ],
)
def test_decoder_reads_timestamp_and_24_bit_samples(data, expected_ns, expected_uv):
    frame = decode_ecg_frame(bytes.fromhex(data))
    assert frame.timestamp_ns == expected_ns
    assert_allclose(frame.samples_mv * 1000, expected_uv, rtol=1e-6)


@given(st.sampled_from([b"", bytes(10)]), st.binary(max_size=40))
def test_decoder_returns_whole_payload_or_nothing(header, data):
    frame = decode_ecg_frame(header + data)
    assert frame is None or 10 + 3 * len(frame.samples_mv) == len(header + data)


def test_source_delivers_millivolts_at_timestamp_rate_and_forbids_st(frames, ecg_mv):
    stream_info, samples = record_stream(frames)
    assert (stream_info.name, stream_info.rate_hz) == (SENSOR.name, RATE_HZ)
    assert (stream_info.calibrated, stream_info.supports_st) == (True, False)
    assert_allclose(samples, ecg_mv, atol=1e-6)


@pytest.mark.parametrize(
    "corrupt_frame",
    [
        lambda _: ACCELERATION_FRAME,
        lambda frame: frame[:101],
        lambda frame: frame[:5],
        lambda frame: frame[:9] + b"\x80" + frame[10:],
    ],
    ids=["lost", "partial sample", "partial header", "compressed"],
)
def test_unusable_frame_becomes_gap_of_same_length(frames, ecg_mv, corrupt_frame):
    expected = ecg_mv.copy()
    expected[10 * FRAME_SAMPLES : 11 * FRAME_SAMPLES] = np.nan
    stream_info, samples = record_stream([*frames[:10], corrupt_frame(frames[10]), *frames[11:]])
    assert stream_info.rate_hz == RATE_HZ
    assert_allclose(samples, expected, atol=1e-6)


def test_frame_truncated_between_samples_keeps_later_timing(frames, ecg_mv):
    _, samples = record_stream([*frames[:10], frames[10][:100], *frames[11:]])
    assert np.isnan(samples).sum() == FRAME_SAMPLES - 30
    assert_allclose(samples[11 * FRAME_SAMPLES :], ecg_mv[11 * FRAME_SAMPLES :], atol=1e-6)


def test_acceleration_and_duplicate_frames_are_ignored(frames, ecg_mv):
    _, samples = record_stream([item for frame in frames for item in (frame, ACCELERATION_FRAME, frame)])
    assert_allclose(samples, ecg_mv, atol=1e-6)


@pytest.mark.parametrize("new_start_ns", [0, 2**63], ids=["backward", "forward"])
def test_clock_change_is_marked_and_loses_no_sample(frames, ecg_mv, new_start_ns):
    _, samples = record_stream([*frames[:10], *encode_frames(ecg_mv, RATE_HZ, new_start_ns)[10:]])
    assert_allclose(samples, np.insert(ecg_mv, 10 * FRAME_SAMPLES, np.nan), atol=1e-6)


@pytest.mark.parametrize("is_restarted", [False, True])
def test_silence_is_emitted_as_gap_and_counted_once(frames, is_restarted):
    timeline = PolarTimeline()
    parts = [timeline.push(index * FRAME_S, decode_ecg_frame(frames[index])) for index in range(4)]
    assert len(timeline.extend_gap(5 * FRAME_S)) == 0
    parts += [timeline.extend_gap(index * FRAME_S) for index in (10, 20)]
    assert min(map(len, parts)) > 0
    if is_restarted:
        timeline.restart_clock()
    parts.append(timeline.push(30 * FRAME_S, decode_ecg_frame(frames[30])))
    assert np.isnan(np.concatenate(parts)).sum() == 26 * FRAME_SAMPLES


def test_rate_change_is_resampled_to_stream_rate(frames, ecg_mv):
    sensor = FakePolar(frames[:3])
    with closing(PolarSource(SENSOR.address, sensor)) as source:
        source.open(str)
        sensor.send_stream(encode_frames(ecg_mv, 128, 0)[:20])
        read_samples(source)
        sensor.send_stream(encode_frames(ecg_mv, 128, 0)[20:])
        assert len(read_samples(source)) / RATE_HZ == pytest.approx(20 * FRAME_SAMPLES / 128, abs=0.06)
        assert source.measured_hz == pytest.approx(128)


@pytest.mark.parametrize("interrupt", [FakePolar.drop_connection, FakePolar.stop_stream])
def test_source_reconnects_to_same_sensor_and_marks_gap(frames, ecg_mv, interrupt):
    sensor = FakePolar(frames[:10], encode_frames(ecg_mv[10 * FRAME_SAMPLES :], RATE_HZ))
    with closing(PolarSource(SENSOR.name, sensor)) as source:
        source.open(str)
        sensor.is_in_range = False
        interrupt(sensor)
        chunks = []
        wait_until(lambda: chunks.extend(source.read()) or source.connection_error.endswith("; reconnecting"))
        sensor.is_in_range = True
        wait_until(lambda: chunks.extend(source.read()) or not source.connection_error)
    samples = np.concatenate([chunk.samples for chunk in chunks + source.flush()])
    assert np.isnan(samples[10 * FRAME_SAMPLES])
    assert_allclose(samples[np.isfinite(samples)], ecg_mv, atol=1e-6)
    assert (sensor.connected_addresses, sensor.scan_count) == ([SENSOR.address] * 2, 1)
    assert (sensor.commands[-2:], sensor.is_connected) == ([START, STOP], False)


@pytest.mark.parametrize(
    ("start_response", "expected_message"),
    [
        ("F0 02 00 0A", r"status 10 \(.*MTU"),
        ("F0 02 00 0D 00", r"status 13 \(in the charger"),
        ("F0 02 00 63 00", r"status 99 \(unknown"),
        ("F0 02", "no response to command 2"),
        ("F0 02 00 00 00", "no ECG received"),
    ],
)
def test_failed_start_reports_cause_and_stops_sensor(monkeypatch, start_response, expected_message):
    monkeypatch.setattr(polar_source, "RESPONSE_TIMEOUT_S", 0.1)
    monkeypatch.setattr(polar_source, "FRAME_TIMEOUT_S", 0.1)
    sensor = FakePolar(start_response=start_response)
    with closing(PolarSource(SENSOR.name, sensor)) as source, pytest.raises(EcgError, match=expected_message):
        source.open(str)
    assert sensor.commands[-1] == STOP


def test_stream_that_is_already_running_is_used(frames):
    with closing(PolarSource(SENSOR.name, FakePolar(frames, start_response="F0 02 00 06 00"))) as source:
        assert source.open(str).rate_hz == RATE_HZ


def test_unknown_sensor_is_never_replaced_by_another():
    sensor = FakePolar()
    with closing(PolarSource("0000", sensor)) as source, pytest.raises(EcgError, match=r"not found .*C1D2E3F4"):
        source.open(str)
    assert sensor.connected_addresses == []


def test_scan_runs_only_on_request_and_lists_h10_sensors():
    sensor = FakePolar()
    PolarSource(SENSOR.name, sensor).close()
    assert sensor.scan_count == 0
    assert {device.name for device in scan_polar_sensors(sensor)} == {SENSOR.name, "Polar H10 99999999"}


def test_cancellation_interrupts_scan():
    def cancel_open(_):
        raise Cancelled

    sensor = FakePolar()
    sensor.scan_devices = lambda: asyncio.sleep(3600)
    with closing(PolarSource(SENSOR.name, sensor)) as source, pytest.raises(Cancelled):
        source.open(cancel_open)


def test_sensor_is_stopped_at_interpreter_exit():
    script = """
import atexit, numpy
from ecgwin.devices.polar_source import PolarSource
from tests.devices.fake_polar import *
sensor = FakePolar(encode_frames(numpy.zeros(300), 130))
atexit.register(lambda: print(sensor.commands == [START, STOP]))
PolarSource(SENSOR.name, sensor).open(str)
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2]).strip() == b"True"


def test_bleak_error_is_reported_as_ecg_error(monkeypatch):
    async def raise_unavailable(*_):
        raise BleakBluetoothNotAvailableError("No adapter found.", BleakBluetoothNotAvailableReason.NO_BLUETOOTH)

    monkeypatch.setattr(bleak.BleakScanner, "discover", raise_unavailable)
    with pytest.raises(EcgError, match=r"^Bluetooth error: No adapter found\.$"):
        scan_polar_sensors()


@pytest.mark.parametrize("kind", ["wfdb", "edf"])
@pytest.mark.parametrize(("lead_name", "expected_st_count"), [("II", 1), (CHEST_STRAP_LEAD, 0)])
def test_strap_lead_has_no_st_level_even_after_anonymous_export(tmp_path, kind, lead_name, expected_st_count):
    recording = Recording((replace(simulate_lead("sinus", 15), name=lead_name),))
    path = formats.write(tmp_path / f"a{formats.WRITE_FORMATS[kind]}", recording, kind, anonymous=True)[0]
    assert len(analyze(formats.read(path).lead()).st_mv) == expected_st_count


def test_record_command_stores_polar_signal(monkeypatch, home, frames, ecg_mv):
    sensor = FakePolar(frames)
    monkeypatch.setattr(polar_source, "BleakAdapter", lambda: sensor)
    assert main(["record", "--device", "polar", "--port", "C1D2E3F4", "--seconds", "20"]) == 0
    with Store(home) as store:
        (info,) = store.recordings.list_recordings()
        lead = store.recordings.open_recording(info.id).lead()
        assert (lead.rate_hz, lead.calibrated, lead.supports_st) == (RATE_HZ, True, False)
        assert_allclose(lead.samples[:], ecg_mv[: round(20 * RATE_HZ)], atol=1e-6)
    assert sensor.commands == [START, STOP]
