import struct
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ecgwin.devices.protocols.decoder import LEAD_OFF
from ecgwin.devices.protocols.frames import BitalinoDecoder, ChordsDecoder, CytonDecoder, OlimexDecoder
from ecgwin.devices.protocols.protocentral import ProtoCentralDecoder
from ecgwin.devices.protocols.spikerbox import SpikerBoxDecoder
from ecgwin.devices.protocols.text import TextLineDecoder
from tests.devices import fakes

VALUES = (512 + 300 * np.sin(np.arange(600) / 9)).astype(int)
FORMATS = {
    "text": (TextLineDecoder, fakes.encode_text, VALUES),
    "sketch": (TextLineDecoder, fakes.encode_sketch, VALUES),
    "olimex": (OlimexDecoder, fakes.encode_olimex, VALUES),
    "chords": (partial(ChordsDecoder, 6, 10, 250), fakes.encode_chords, VALUES),
    "protocentral": (ProtoCentralDecoder, fakes.encode_ads1292r, VALUES),
    "spikerbox": (SpikerBoxDecoder, fakes.encode_spikerbox, VALUES),
    "bitalino": (BitalinoDecoder, fakes.encode_bitalino, (VALUES / 1024 - 0.5) * 3),
    "cyton": (CytonDecoder, fakes.encode_cyton, VALUES * 0.02235174e-3),
}
FORMATS_WITH_COUNTER = ["sketch", "olimex", "chords", "bitalino", "cyton"]


def encode_frames(name):
    return [FORMATS[name][1](index, value) for index, value in enumerate(VALUES)]


def decode_stream(name, data):
    return FORMATS[name][0]().decode_bytes(data)


def format_lines(line_format):
    return b"".join(line_format(index, value).encode() for index, value in enumerate(VALUES))


@pytest.mark.parametrize("name", FORMATS)
def test_clean_stream_decodes_every_sample(name):
    assert_allclose(decode_stream(name, b"".join(encode_frames(name))), FORMATS[name][2], rtol=1e-5)


@pytest.mark.parametrize("name", FORMATS)
@given(garbage=st.binary(max_size=80), offset=st.integers(0, 800), size=st.integers(1, 70))
def test_decoded_samples_are_independent_of_read_size(name, garbage, offset, size):
    data = b"".join(encode_frames(name)[:60])
    data = data[:offset] + garbage + data[offset:]
    decoder = FORMATS[name][0]()
    blocks = [decoder.decode_bytes(data[start : start + size]) for start in range(0, len(data), size)]
    assert_array_equal(np.concatenate(blocks), decode_stream(name, data))


@pytest.mark.parametrize("name", FORMATS)
@given(garbage=st.binary(max_size=300), offset=st.integers(0, 200))
def test_decoding_resumes_after_garbage(name, garbage, offset):
    data = b"".join(encode_frames(name))
    samples = decode_stream(name, data[:offset] + garbage + data[offset:])
    assert_allclose(samples[-400:], FORMATS[name][2][-400:], rtol=1e-5)


@pytest.mark.parametrize("name", FORMATS_WITH_COUNTER)
def test_lost_frames_become_gap_of_equal_length(name):
    frames, expected = encode_frames(name), FORMATS[name][2].astype(float)
    for lost in slice(400, 401), slice(250, 262):
        del frames[lost]
        expected[lost] = np.nan
    assert_allclose(decode_stream(name, b"".join(frames)), expected, rtol=1e-5)


@pytest.mark.parametrize("name", ["olimex", "chords", "bitalino", "cyton"])
def test_corrupt_counter_loses_one_sample_only(name):
    frames, expected = encode_frames(name), FORMATS[name][2].astype(float)
    frames[100], expected[100] = FORMATS[name][1](107, VALUES[100]), np.nan
    assert_allclose(decode_stream(name, b"".join(frames)), expected, rtol=1e-5)


@pytest.mark.parametrize(
    "line_format",
    [
        lambda i, v: f"{v}\n",
        lambda i, v: f"{v}\r",
        lambda i, v: f"{v}.00 \r\n",
        lambda i, v: f"ecg:{v}\n",
        lambda i, v: f"ECG: {v}\n",
        lambda i, v: f"ECG = {v}\n",
        lambda i, v: f"{v} mV\n",
        lambda i, v: f">ecg:{v}\n",
        lambda i, v: f"{1000 + round(i * 2.78)},{v}\n",
        lambda i, v: f"{int(i * 1.024)}\t{v}\n",
        lambda i, v: f"{2778 * i + i % 3 * 4} {v}\n",
        lambda i, v: f"{i / 360:.3f}, {v}\n",
        lambda i, v: f"{v},0,1023\n",
        lambda i, v: f"min:0 max:1023 ecg:{v} bpm:\n",
        lambda i, v: "bpm,ecg\n" * (i == 0) + f"72,{v}\n",
        lambda i, v: "rst:0x1 (POWERON_RESET),boot:0x13\nmode:DIO, clock div:1\nReady\n" * (i == 0) + f"{v}\n",
        lambda i, v: f"{v}\n" + "BPM: 72\nBattery low\n" * (i % 50 == 5),
    ],
)
def test_text_decoder_accepts_common_sketch_formats(line_format):
    assert_array_equal(TextLineDecoder().decode_bytes(format_lines(line_format)), VALUES)


def test_text_decoder_accepts_signed_volts():
    assert_allclose(
        TextLineDecoder().decode_bytes(format_lines(lambda i, sample_value: f"{sample_value / 500 - 1:.3f}\n")),
        VALUES / 500 - 1,
        atol=1e-6,
    )


def test_truncated_first_line_is_discarded():
    assert_array_equal(
        TextLineDecoder().decode_bytes(format_lines(lambda i, sample_value: f"{sample_value}\r\n")[1:]), VALUES[1:]
    )


def test_concatenated_lines_become_gap_not_spike():
    samples = TextLineDecoder().decode_bytes(
        format_lines(lambda i, sample_value: f"{sample_value}" + "\n" * (i != 300))
    )
    assert np.flatnonzero(np.isnan(samples)).tolist() == [300]


@pytest.mark.parametrize("line_format", ["{}\n", "n:{1},ecg:{0}\n"])
@pytest.mark.parametrize("off", [slice(0, 40), slice(20, 40), slice(100, 140)])
def test_exclamation_mark_decodes_as_lead_off(line_format, off):
    expected = VALUES.astype(float)
    expected[off] = LEAD_OFF
    samples = TextLineDecoder().decode_bytes(
        format_lines(lambda i, sample_value: line_format.format("!" if expected[i] == LEAD_OFF else sample_value, i))
    )
    assert_array_equal(samples, expected)


def test_out_of_range_number_is_discarded():
    assert TextLineDecoder().decode_bytes(b"5.5\n" * 20 + b"9" * 60 + b".0\n").tolist() == [5.5] * 20


def test_lead_off_in_first_lines_preserves_timing():
    assert len(TextLineDecoder().decode_bytes(b"512\n" * 5 + b"!\n" * 35 + b"512\n" * 20)) == 60


def test_millisecond_column_jump_becomes_gap():
    samples = TextLineDecoder().decode_bytes(
        format_lines(lambda i, sample_value: f"{round(i * 2.778)},{sample_value}\n" * (not 300 <= i < 400))
    )
    assert np.isnan(samples).sum() == pytest.approx(100, abs=1)


def test_sketch_counter_wraparound_creates_no_gap():
    data = b"".join(fakes.encode_sketch(65_400 + index, value) for index, value in enumerate(VALUES))
    assert_array_equal(TextLineDecoder().decode_bytes(data), VALUES)


def test_documented_example_frames_decode():
    assert fakes.encode_bitalino(1, 512) == bytes.fromhex("00081D")
    assert SpikerBoxDecoder().decode_bytes(bytes.fromhex("8400")).tolist() == [512]
    assert CytonDecoder().decode_bytes(fakes.encode_cyton(0, -(2**23) + 1) + fakes.encode_cyton(1, 0))[
        0
    ] == pytest.approx(-187.5)


def test_cyton_daisy_reads_first_channel_from_odd_frames():
    data = b"".join(fakes.encode_cyton(index, 1000 if index % 2 else -5) for index in range(600))
    assert_allclose(CytonDecoder(daisy=True).decode_bytes(data), np.full(300, 0.02235174), rtol=1e-5)


def test_spikerbox_sample_split_by_message_decodes():
    data = b"".join(encode_frames("spikerbox"))
    message = bytes.fromhex("FFFF010180FF") + b"HWT:HBLEOSB;" + bytes.fromhex("FFFF010181FF")
    assert_array_equal(SpikerBoxDecoder().decode_bytes(b"StartUp!" + data[:101] + message + data[101:]), VALUES)


@pytest.mark.parametrize(
    ("packet", "expected"),
    [
        (fakes.encode_openview(2, struct.pack("<4h", -300, 7, 72, 15)), [-300]),
        (fakes.encode_openview(2, struct.pack("<3i", -300 << 16, 800, 75)), [-300]),
        (fakes.encode_openview(2, struct.pack("<i18x", -70_000), trailer=b"\x0b"), [-70_000]),
        (fakes.encode_openview(3, struct.pack("<8i18x", *range(-4, 4))), list(range(-4, 4))),
    ],
)
def test_protocentral_model_is_detected_from_packet(packet, expected):
    other = fakes.encode_openview(4, b"\x0a\xfa" * 9)
    assert ProtoCentralDecoder().decode_bytes((other + packet) * 3).tolist() == expected * 3
