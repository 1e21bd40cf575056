import json
from datetime import datetime

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from ecgwin import formats
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Note
from tests.formats.helpers import assert_lead, insert_gap


def make_labchart_block(ecg_mv, start_s=0, format_time=lambda t: f"{t:.4f}\t", unit="mV", titles="Resp\tECG"):
    header = [
        "Interval=\t0.0025 s",
        f"ExcelDateTime=\t{45356.5 + start_s / 86_400:.16e}\t05/03/2024 12:00:00",
        "TimeFormat=\tStartOfBlock",
        "DateFormat=\t",
        f"ChannelTitle=\t{titles}",
        f"Range=\t10.000 V\t2.000 {unit}",
        "UnitName=\tL/s\t*",
        "TopValue=\t56.44\t*",
    ]
    values = ecg_mv / 1000 if unit == "V" else ecg_mv
    return header + [f"{format_time(n / 400)}{np.sin(n / 200):.4f}\t{value:.6f}" for n, value in enumerate(values)]


@pytest.mark.parametrize("decimal_mark", ".,")
@pytest.mark.parametrize(
    "format_time",
    [lambda t: f"{t:.4f}\t", lambda t: "", lambda t: f"05/03/2024\t{t:.4f}\t", lambda t: f"0:00:{t:07.4f}\t"],
    ids=["seconds", "none", "date", "clock"],
)
def test_labchart_blocks_keep_gap_units_and_comments(read_text_lines, ecg_mv, format_time, decimal_mark):
    lines = make_labchart_block(ecg_mv[:2000], 0, format_time)
    lines += make_labchart_block(ecg_mv[2000:], 8, format_time, "V")
    lines[8 + 400] += "\t#* Lying down "
    lines[2016 + 400] += "\t#2 Standing"
    recording = read_text_lines(line.replace(".", decimal_mark) for line in lines)
    assert_lead(recording, insert_gap(ecg_mv, 2000, 1200), 400)
    assert (len(recording.leads), recording.started_at) == (1, datetime(2024, 3, 5, 12))
    assert recording.notes == (Note(1, "Lying down"), Note(9, "Standing"))


def test_labchart_default_titles_are_resolved_by_unit_and_shape(read_text_lines, ecg_mv):
    recording = read_text_lines(make_labchart_block(ecg_mv, titles="Channel 1\tChannel 2"))
    assert [lead.name for lead in recording.leads] == ["Channel 2"]


def test_labchart_blocks_with_different_channels_are_rejected(read_text_lines, ecg_mv):
    with pytest.raises(EcgError, match="blocks differ in ChannelTitle"):
        read_text_lines(make_labchart_block(ecg_mv) + make_labchart_block(ecg_mv, 60, titles="ECG\tResp"))


def test_labchart_matlab_export_is_split_into_channels(tmp_path, ecg_mv):
    count = len(ecg_mv)
    variables = {"datastart": [[1], [101]], "dataend": [[100], [100 + count]], "samplerate": [[10], [360]]}
    variables |= {"titles": ["Resp", "ECG "], "unittext": ["V"], "unittextmap": [[1], [1]]}
    savemat(tmp_path / "a.mat", {"data": np.append(np.ones(100), ecg_mv / 1000), **variables})
    assert_lead(formats.read(tmp_path / "a.mat"), ecg_mv)


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("count_text", ["4320", "4320 samples"])
@pytest.mark.parametrize(("time_label", "time_unit_s"), [("sec", 1), ("min", 60), ("milliSec", 1e-3), ("", 0)])
def test_acqknowledge_sample_counts_are_not_samples(
    read_text_lines, ecg_mv, separator, count_text, time_label, time_unit_s
):
    header = ["rest.acq", "Recording on: 2024-03-05 12:00:00.000", "2.5 msec/sample", "2 channels"]
    header += ["RSP100C", "Volts", "ECG (.05 - 35 Hz)", "mV"]
    rows = [(time_label, "CH1", "CH2"), ("", count_text, count_text)]
    rows += [(f"{n / 400 / (time_unit_s or 1):.6g}", "1.5", str(value)) for n, value in enumerate(ecg_mv)]
    recording = read_text_lines(header + [separator.join([*row[not time_label :], ""]) for row in rows])
    assert_lead(recording, ecg_mv, 400)
    assert (len(recording.leads), recording.started_at) == (1, datetime(2024, 3, 5, 12))


def test_acqknowledge_matlab_export_gives_rate_from_interval(tmp_path, ecg_mv):
    variables = {"labels": ["RSP", "ECG"], "units": ["V ", "mV"], "isi": 2.5, "isi_units": "ms"}
    savemat(tmp_path / "a.mat", {"data": np.column_stack([-ecg_mv, ecg_mv]), **variables})
    assert_lead(formats.read(tmp_path / "a.mat"), ecg_mv, 400)


@pytest.mark.parametrize("has_names", [False, True])
def test_openbci_keeps_stated_rate_and_finds_lost_packets(read_text_lines, ecg_mv, has_names):
    header = ["%OpenBCI Raw EXG Data", "%Number of channels = 2", "%Sample Rate = 360 Hz"]
    names = "Sample Index, EXG Channel 0, EXG Channel 1, Accel Channel 0, Accel Channel 1, Accel Channel 2, Timestamp"
    rows = [
        f"{n % 256}, -187500.02, {value * 1000 + 4000:.2f}, 0.1, {value}, 0.000, "
        f"09:26:{n // 120 / 3 + n % 120 / 4000:06.3f}"
        for n, value in enumerate(ecg_mv)
    ]
    del rows[1000:1005]
    recording = read_text_lines(header + [names] * has_names + rows)
    assert_lead(recording, insert_gap(np.delete(ecg_mv, range(1000, 1005)) + 4, 1000, 5))
    assert len(recording.leads) == 1


def test_shimmer_primary_lead_is_ll_ra_and_not_beat_intervals(read_text_lines, ecg_mv):
    names = ("Timestamp_Unix", "ECG_EMG_Status1", "ECG_IBI_LL_RA", "ECG_LA-RA_24BIT", "ECG_LL-RA_24BIT")
    header = ['"sep=\t"', "\t".join(f"S_{name}_CAL" for name in names), "ms\tno_units\tms\tmV\tmV\t"]
    rows = (f"{1.7e12 + n / 0.36}\t128.0\t{-1 if n % 300 else 833}\t{-v}\t{v}\t" for n, v in enumerate(ecg_mv))
    recording = read_text_lines([*header, *rows])
    assert_lead(recording, ecg_mv)
    assert len(recording.leads) == 2


def test_opensignals_hdf5_converts_ecg_sensor_to_millivolts(tmp_path, ecg_mv):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        device = file.create_group("00:11:22:33:44:55")
        device.attrs.update({"sampling rate": 360, "device": "biosignalsplux", "resolution": [16, 16]})
        device.attrs.update({"date": "2024-3-5", "time": "12:0:0.0"})
        device["raw/nSeq"] = np.arange(len(ecg_mv), dtype=np.uint16)[:, None]
        for number, sensor in enumerate(("EDA", "ECG"), 1):
            device[f"raw/channel_{number}"] = np.round(ecg_mv / 9 * 65536 + 32768).astype(np.uint16)[:, None]
            device[f"raw/channel_{number}"].attrs.update({"label": f"CH{number}", "sensor": sensor})
    recording = formats.read(tmp_path / "a.h5")
    assert_lead(recording, ecg_mv / 3)
    assert ([lead.name for lead in recording.leads], recording.started_at) == (["CH2 ECG"], datetime(2024, 3, 5, 12))


def format_list(values, separator=","):
    return separator.join(f"{value:.0f}" for value in values)


def test_withings_rows_are_separate_ecgs_in_microvolts(tmp_path, ecg_mv):
    rows = [
        f'2026-03-{day}T09:26:53+00:00,{kind},300,30,1,"{format_list(sign * ecg_mv * 1000)}",,,'
        for day, kind, sign in ((14, "Electrocardiogram", 1), (15, "Stethoscope", 1), (16, "Electrocardiogram", -1))
    ]
    header = "date,type,frequency,duration,wearposition,signal,doctor_assessment,doctor_name,checkup_date"
    (tmp_path / "signal.csv").write_text("\n".join([header, *rows]))
    first, second = formats.read_all(tmp_path / "signal.csv")
    assert_lead(first, ecg_mv, 300)
    assert_lead(second, -ecg_mv, 300)
    assert (second.lead().name, second.started_at) == ("I", datetime(2026, 3, 16, 9, 26, 53))


@pytest.mark.parametrize(("template", "separator"), [("[{}]", "  "), ('"[{}]"', ", "), ("[ {} ]", " ")])
def test_fitbit_csv_has_documented_rate_and_unknown_scale(read_text_lines, ecg_mv, template, separator):
    counts = np.round(ecg_mv * 10922)
    header = "reading_id,reading_time,result_classification,heart_rate,device_app_version,waveform_samples"
    row = f"1a2b,Thu Oct 08 07:15:06 UTC 2020,NSR,72,2.9.0,{template.format(format_list(counts, separator))}"
    recording = read_text_lines([header, row])
    assert_lead(recording, counts, 250, calibrated=False)
    assert (recording.lead().name, recording.started_at) == ("I", datetime(2020, 10, 8, 7, 15, 6))


def test_fitbit_json_is_scaled_to_millivolts(read_text_lines, ecg_mv):
    reading = {"averageHeartRate": 70, "samplingFrequencyHz": "250", "scalingFactor": 10922}
    reading["waveformSamples"] = np.round(ecg_mv * 10922).tolist()
    assert_lead(read_text_lines([json.dumps({"ecgReadings": [reading]})]), ecg_mv, 250)


ACCELERATION = {"Timestamp": 1, "ArrayAcc": [{"x": 0.1, "y": 0.2, "z": 9.8}] * 4}
MOVESENSE_LAYOUTS = {
    "logbook": lambda packets: json.dumps({"Meas": {"Acc": [ACCELERATION] * 2000, "ECG": packets}}),
    "showcase": lambda packets: json.dumps({"data": [{"ecg": packet} for packet in packets]}, indent=1),
    "notifications": lambda packets: "\n".join(json.dumps({"Body": item, "Uri": "1/Meas/ECG/125"}) for item in packets),
    "mV": lambda packets: json.dumps(
        {"Samples": [row for item in packets for row in ({"MeasAcc": ACCELERATION}, {"MeasECGmV": item})]}
    ),
    "bare": json.dumps,
}


@pytest.mark.parametrize("name", MOVESENSE_LAYOUTS)
def test_movesense_packets_are_joined_with_their_gap(read_text_lines, ecg_mv, name):
    rows = ecg_mv.reshape(-1, 16).tolist()
    packets = [{"Samples": row, "Timestamp": 5000 + 128 * index} for index, row in enumerate(rows)]
    del packets[100:103]
    expected = insert_gap(np.delete(ecg_mv, range(1600, 1648)), 1600, 48)
    assert_lead(read_text_lines([MOVESENSE_LAYOUTS[name](packets)]), expected, 125, calibrated=name == "mV")
