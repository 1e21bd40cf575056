from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from ecgwin import formats
from ecgwin.core.errors import EcgError
from ecgwin.formats.lazy_samples import get_known_gaps
from tests.formats.helpers import assert_lead, insert_gap


def make_rows(ecg_mv, format_time, header="time,ecg_mv"):
    return [header, *(f"{format_time(index / 360)},{value}" for index, value in enumerate(ecg_mv))]


@pytest.mark.parametrize(
    ("preamble", "expected_hz"),
    [
        ("Rate: 105 bpm\nSample rate: 360 Hz", 360),
        ("Rate: 105\nfs = 360", 360),
        ("Heart rate: 105\nSampled at 360Hz", 360),
        ("HR 72 bpm, sampling frequency 360 Hz, notch 50 Hz", 360),
        ("ACC sample rate: 50 Hz\nECG sample rate: 360 Hz", 360),
        ("Resp sampling rate: 25 Hz\nSampling rate: 360 Hz", 360),
        ("Accelerometer: 200 Hz\nECG: 360 Hz", 360),
        ("[ACC]\nSample rate: 50\n[ECG]\nSample rate: 360", 360),
        ("Baud rate: 115200\nSamples per second: 360", 360),
        ("SampleRate=360", 360),
        ("sample_rate_hz: 360", 360),
        ("Channel 1 sample rate: 360", 360),
        ("Sampling rate: 1,000 Hz", 1000),
        ("Abtastrate: 1.000 Hz", 1000),
        ("Fréquence d'échantillonnage : 1\u202f000 Hz", 1000),
        ("Sampling rate: 2,000.0 samples/s", 2000),
        ("Sampling rate: 0.5 kHz", 500),
        ("Sample rate;513,625 Hz", 513.625),
        ("Sampling interval: 2,5 ms", 400),
        ("Sample period (ms): 4", 250),
    ],
)
def test_preamble_gives_rate_of_ecg(read_text_lines, ecg_mv, preamble, expected_hz):
    assert_lead(read_text_lines([preamble, "Unit: mV", *map(str, ecg_mv[:720])]), ecg_mv[:720], expected_hz)


@pytest.mark.parametrize("preamble", ["Rate: 105 bpm", "Rate: 105", "Frequency: 50 Hz", "ACC sample rate: 200 Hz"])
def test_other_rate_is_not_taken_for_sampling_rate(read_text_lines, ecg_mv, preamble):
    with pytest.raises(formats.RateRequiredError, match="does not give its sampling rate"):
        read_text_lines([preamble, *map(str, ecg_mv[:720])])


@pytest.mark.parametrize(
    ("preamble", "has_times", "expected_message"),
    [
        ("Sample rate: 250 Hz", True, "header states 250 Hz, but its time stamps show 360 Hz"),
        ("Sample rate: 250 Hz\nSample rate: 360 Hz", False, "rates 250 Hz and 360 Hz"),
    ],
)
def test_conflicting_rates_are_both_named(read_text_lines, ecg_mv, preamble, has_times, expected_message):
    lines = [preamble, *(make_rows(ecg_mv, str) if has_times else ["ecg_mv", *map(str, ecg_mv)])]
    with pytest.raises(formats.RateRequiredError, match=expected_message) as error_info:
        read_text_lines(lines)
    assert error_info.value.rates_hz == (250, 360)
    assert_lead(read_text_lines(lines, 360), ecg_mv)


@pytest.mark.parametrize("burst_length", [20, 170, 360, 700])
@pytest.mark.parametrize("spacing_s", [0, 0.00025])
def test_bursty_arrival_times_do_not_overrule_header(read_text_lines, ecg_mv, burst_length, spacing_s):
    def format_time(time_s):
        burst, offset = divmod(round(time_s * 360), burst_length)
        return f"{burst * burst_length / 360 + offset * spacing_s + 0.01 * (burst % 3):.3f}"

    assert_lead(read_text_lines(["# Sample rate: 360 Hz", *make_rows(ecg_mv, format_time, "time_s,ecg_mv")]), ecg_mv)


def format_zoned_time(time_s, first_offset_h, second_offset_h):
    moment = datetime(2026, 10, 25, 0, 59, 55, tzinfo=UTC) + timedelta(seconds=time_s)
    return moment.astimezone(timezone(timedelta(hours=first_offset_h if time_s < 5 else second_offset_h)))


def format_local_time(time_s, spelling, start=datetime(2024, 3, 5, 23, 59, 55), shift_h=0):
    return (start + timedelta(seconds=time_s, hours=shift_h * (time_s >= 5))).strftime(spelling)


CONTINUOUS_CLOCKS = {
    "summer time ends": lambda t: format_zoned_time(t, 2, 1).isoformat(),
    "summer time starts": lambda t: f"{format_zoned_time(t, -5, -4):%d.%m.%Y %H:%M:%S.%f %z}",
    "minutes and seconds": lambda t: format_local_time(t, "%M:%S.%f")[:-5],
    "elapsed past an hour": lambda t: format_local_time(t, "%H:%M:%S.%f", datetime(2024, 1, 1, 0, 59, 55)).removeprefix(
        "00:"
    ),
    "midnight without a date": lambda t: format_local_time(t, "%H:%M:%S.%f"),
    "midnight, day first": lambda t: format_local_time(t, "%d/%m/%Y %H:%M:%S.%f"),
    "midnight, month first": lambda t: format_local_time(t, "%m/%d/%Y %I:%M:%S.%f %p"),
    "12-hour clock": lambda t: format_local_time(t, "%I:%M:%S.%f", datetime(2024, 1, 1, 12, 59, 55)),
    "spreadsheet days": lambda t: repr(45356.5 + t / 86_400),
}


@pytest.mark.parametrize("name", CONTINUOUS_CLOCKS)
def test_clock_that_wraps_or_changes_zone_creates_no_gap(read_text_lines, ecg_mv, name):
    assert_lead(read_text_lines(make_rows(ecg_mv, CONTINUOUS_CLOCKS[name])), ecg_mv)


@pytest.mark.parametrize("shift_h", [-1, 1])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S.%f", "%H:%M:%S.%f"])
def test_daylight_saving_without_offset_warns_and_creates_no_gap(read_text_lines, ecg_mv, spelling, shift_h):
    rows = make_rows(ecg_mv, lambda t: format_local_time(t, spelling, datetime(2026, 3, 29, 1, 59, 55), shift_h))
    assert_lead(read_text_lines(rows), ecg_mv, warning="daylight saving")


@pytest.mark.parametrize("gap_h", [1, 24, 48])
@pytest.mark.parametrize("spelling", ["%Y-%m-%dT%H:%M:%S.%f", "%d/%m/%Y %H:%M:%S.%f", "%b %d %Y %H:%M:%S.%f"])
def test_gap_of_whole_hours_keeps_its_length(read_text_lines, ecg_mv, spelling, gap_h):
    rows = make_rows(ecg_mv, lambda t: format_local_time(t, spelling, datetime(2026, 1, 1, 9), gap_h)[:-3])
    lead = read_text_lines(rows).lead()
    assert get_known_gaps(lead.samples).tolist() == [[1800, 1800 + gap_h * 3600 * 360]]
    np.testing.assert_allclose(lead.between(gap_h * 3600 + 5, lead.duration_s), ecg_mv[1800:], atol=1e-6)


@pytest.mark.parametrize("format_time", [str, lambda t: format_local_time(t, "%Y-%m-%d %H:%M:%S.%f")])
def test_newest_first_rows_are_reversed_with_their_gap(read_text_lines, ecg_mv, format_time):
    header, *rows = make_rows(ecg_mv, format_time)
    del rows[1000:1500]
    recording = read_text_lines([header, *reversed(rows)])
    assert_lead(recording, insert_gap(np.delete(ecg_mv, range(1000, 1500)), 1000, 500))
    assert format_time is str or abs(recording.started_at - datetime(2024, 3, 5, 23, 59, 55)) < timedelta(seconds=0.01)


@pytest.mark.parametrize(
    ("header", "format_row"),
    [
        ("Time (ms),ECG (mV)", lambda t, v: f'"{t * 1000:,.0f}",{v}'),
        ("Time (ms),ECG (mV)", lambda t, v: f'"{t * 1000 + 5000:,.0f}",{v}'),
        ("Time (ms)\tECG (uV)", lambda t, v: f"{t * 1000:,.0f}\t{v * 1000:,.0f}"),
        ("Zeit (ms);EKG (mV)", lambda t, v: f"{t * 1000:,.0f};{v}".translate(str.maketrans(",.", ".,"))),
        ("Time (us);ECG (mV)", lambda t, v: f"{t * 1e6:,.0f};{v}"),
        ("Time (s),ECG (uV)", lambda t, v: f'{t:.5f},"{v * 1000:,.0f}"'),
    ],
)
def test_thousands_separators_are_not_decimal_marks(read_text_lines, ecg_mv, header, format_row):
    rows = (format_row(index / 360, value) for index, value in enumerate(ecg_mv))
    assert_lead(read_text_lines([header, *rows]), ecg_mv)


@pytest.mark.parametrize(("empty_row", "suffix"), [('""', ""), ("", ""), (",", ",0"), ("NaN", "")])
def test_empty_cells_become_gap(read_text_lines, ecg_mv, empty_row, suffix):
    rows = [f"{value}{suffix}" for value in ecg_mv]
    rows[1000:1000] = [empty_row] * 1800
    header = "ecg_mv,marker" if suffix else "ecg_mv"
    assert_lead(read_text_lines([header, *rows], 360), insert_gap(ecg_mv, 1000, 1800))


@pytest.mark.parametrize("width", [4, 18, 72])
@pytest.mark.parametrize(
    ("header", "format_row"),
    [
        ("timestamp,{}", lambda time_s, cells: f"{5000 + time_s * 1000:.0f},{','.join(cells)}"),
        ("", lambda time_s, cells: f"{5000 + time_s * 1000:.0f},{','.join(cells)}"),
        ("time_s,hr,{}", lambda time_s, cells: f"{time_s:.4f},70,{','.join(cells)}"),
        ("time,{}", lambda time_s, cells: f"{format_local_time(time_s, '%H:%M:%S.%f')},{','.join(cells)}"),
        ("timestamp,samples", lambda time_s, cells: f'{time_s * 1000:.0f},"[{", ".join(cells)}]"'),
        ("timestamp;ecg", lambda time_s, cells: f"{time_s * 1000:.0f};[{','.join(cells)}]"),
    ],
)
def test_packet_rows_are_unpacked_and_lost_packets_become_gap(read_text_lines, ecg_mv, width, header, format_row):
    counts = np.round(ecg_mv * 1000)
    packets = counts.astype(int).astype(str).reshape(-1, width)
    rows = [format_row(index * width / 360, cells) for index, cells in enumerate(packets)]
    del rows[20:22]
    counts[20 * width : 22 * width] = np.nan
    names = ",".join(f"sample_{index}" for index in range(width))
    assert_lead(read_text_lines([header.format(names), *rows]), counts, calibrated=False)


def test_similar_leads_are_not_taken_for_packets(read_text_lines, ecg_mv):
    rows = (",".join([str(index / 360), *[str(value)] * 4]) for index, value in enumerate(ecg_mv))
    recording = read_text_lines(["time,ch1,ch2,ch3,ch4", *rows])
    assert [len(lead.samples) for lead in recording.leads] == [len(ecg_mv)] * 4


def test_packet_columns_are_ordered_by_their_numbers(read_text_lines, ecg_mv):
    order = sorted(range(12), key=str)
    rows = (f"{n / 30},{','.join(map(str, packet[order]))}" for n, packet in enumerate(ecg_mv.reshape(-1, 12)))
    assert_lead(read_text_lines(["time," + ",".join(f"ecg_{k} (mV)" for k in order), *rows]), ecg_mv)


def test_rows_that_may_be_packets_or_channels_are_rejected(read_text_lines):
    noise = np.random.default_rng(0).integers(0, 99, (400, 16)).astype(str)
    with pytest.raises(EcgError, match=r"either 16 channels that last 0\.051 s in all, or packets of 16 samples"):
        read_text_lines(f"{128 * n},{','.join(row)}" for n, row in enumerate(noise))


@pytest.mark.parametrize(("separator", "date_spelling"), [(",", "%Y-%m-%d"), (";", "%d.%m.%Y"), (" ", "%Y-%m-%d")])
def test_dates_in_their_own_column_count(read_text_lines, ecg_mv, separator, date_spelling):
    spelling, start = f"{date_spelling},%H:%M:%S.%f", datetime(2026, 1, 1, 9)
    rows = make_rows(ecg_mv, lambda t: format_local_time(t, spelling, start, 24), "date,time,ecg_mv")
    recording = read_text_lines(row.replace(",", separator) for row in rows)
    assert (recording.started_at, recording.lead().duration_s) == (start, 86_412)
