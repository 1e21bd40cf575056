import subprocess
import sys

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from ecgwin.formats import wfdb_simple
from ecgwin.formats.wfdb_general import read_general_record
from ecgwin.formats.wfdb_simple import read_simple_record


def write_record(directory, sample_format="16", signal_count=2, frame_count=100, scale="200", start="", seed=0):
    limit = 2048 if sample_format == "212" else 32768
    codes = np.random.default_rng(seed).integers(-limit, limit, (frame_count, signal_count), np.int16)
    codes[frame_count // 2] = -limit
    if sample_format == "516":
        soundfile.write(directory / "a.dat", codes, 96_000, "PCM_16", format="FLAC")
    elif sample_format == "212":
        first, second = (np.append(codes, [0] * (codes.size % 2)).astype(int) & 0xFFF).reshape(-1, 2).T
        triplets = np.column_stack([first & 0xFF, first >> 8 | second >> 8 << 4, second & 0xFF])
        triplets.astype(np.uint8).tofile(directory / "a.dat")
    else:
        codes.astype("<i2").tofile(directory / "a.dat")
    lines = [f"a {signal_count} 250.5 {frame_count}{start}", "# Name: Işık"]
    lines += [f"a.dat {sample_format} {scale} 12 1024 0 0 0 ECG {index}" for index in range(signal_count)]
    (directory / "a.hea").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return directory / "a.hea"


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from(["16", "212", "516"]),
    st.integers(1, 3),
    st.integers(1, 300),
    st.sampled_from(["200", "200/uV", "12.5(-7)/mV", "1000(0)"]),
    st.sampled_from(["", " 23:59:01 02/03/2020", " 01:02:03.25 31/12/1999"]),
    st.integers(0, 99),
)
def test_simple_reader_equals_wfdb(tmp_path_factory, sample_format, signal_count, frame_count, scale, start, seed):
    header = write_record(tmp_path_factory.mktemp("wfdb"), sample_format, signal_count, frame_count, scale, start, seed)
    actual, expected = read_simple_record(header), read_general_record(header)
    assert (actual.started_at, actual.frame_rate_hz) == (expected.started_at, expected.frame_rate_hz)
    assert actual.comments == list(expected.comments)
    for left, right in zip(actual.channels, expected.channels, strict=True):
        assert (left.name, left.unit, left.rate_hz) == (right.name, right.unit, right.rate_hz)
        np.testing.assert_array_equal(left.samples, right.samples)


@pytest.mark.parametrize("sample_format", ["16", "212", "516"])
def test_lazy_slices_equal_wfdb_at_odd_and_even_offsets(tmp_path, monkeypatch, sample_format):
    header = write_record(tmp_path, sample_format, signal_count=3)
    expected = read_general_record(header).channels[1].samples.astype(np.float32)
    monkeypatch.setattr(wfdb_simple, "MAX_EAGER_SAMPLES", 0)
    samples = read_simple_record(header).channels[1].samples
    for span in (slice(0, 1), slice(7, 60), slice(8, 61), slice(99, 100)):
        np.testing.assert_array_equal(samples[span], expected[span])


@pytest.mark.parametrize(("old", "new"), [(" 16 ", " 16x2 "), (" 16 ", " 16+24 "), (" 200 ", " 0 "), (" 100", " 101")])
def test_unusual_or_truncated_record_is_left_to_wfdb(tmp_path, old, new):
    header = write_record(tmp_path)
    header.write_bytes(header.read_bytes().replace(old.encode(), new.encode()))
    assert read_simple_record(header) is None


def test_simple_record_is_read_without_importing_wfdb(tmp_path):
    code = "import sys; from ecgwin import formats; formats.read(sys.argv[1]); print('wfdb' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, write_record(tmp_path)], text=True) == "False\n"
