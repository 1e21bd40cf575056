import json
from datetime import date, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgwin import formats
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat
from ecgwin.formats.corpus import read_index
from ecgwin.formats.text import rows, table
from tests.formats.helpers import assert_lead


def format_decimal_comma(value):
    return f"{value:.3f}".replace(".", ",")


def format_elapsed_time(time_s):
    return f"{int(time_s // 60)}:{time_s % 60:06.3f}"


def format_night_time(time_s):
    return datetime(2024, 1, 31, 23, 59, 55) + timedelta(seconds=time_s)


def to_adc_counts(value_mv):
    return round(value_mv * 200) + 512


# By name: the preamble lines, and a function of row index, seconds and mV that formats a row.
MILLIVOLT_LAYOUTS = {
    "plain": (["time_s,II (mV)"], lambda n, t, v: f"{t:.6f},{v}"),
    "rdsamp": (
        ["'Elapsed time','V5','MLII'", "'hh:mm:ss.mmm','mV','mV'"],
        lambda n, t, v: f"'{format_elapsed_time(t)}',{-v},{v}",
    ),
    "rdsamp in seconds": (["'Elapsed time','MLII'", "'seconds','mV'"], lambda n, t, v: f"{t:.3f},{v}"),
    "rdsamp with tabs": (["Elapsed time\t   MLII", "  (seconds)\t   (mV)"], lambda n, t, v: f"{t:15.3f}\t{v:7.3f}"),
    "rdsamp by interval": (["'sample interval','MLII'", "'0.00277778 sec','mV'"], lambda n, t, v: f"{n},{v}"),
    "rdsamp with dates": (
        ["'Time and date','II'", "'hh:mm:ss.mmm dd/mm/yyyy','mV'"],
        lambda n, t, v: f"'[{format_night_time(t):%H:%M:%S.%f}"[:-3] + f" {format_night_time(t):%d/%m/%Y}]',{v}",
    ),
    "German spreadsheet": (
        ["Beispiel;", ";", "Zeit [s];EKG [µV]"],
        lambda n, t, v: f"{format_decimal_comma(t)};{format_decimal_comma(v * 1000)}",
    ),
    "quoted decimal commas": (
        ['"TIME (MS)","ECG (MV)"'],
        lambda n, t, v: f'"{format_decimal_comma(t * 1000)}","{format_decimal_comma(v)}"',
    ),
    "spaces": (["time (s) ecg (mV)"], lambda n, t, v: f"{t:.5f}   {v}"),
    "Polar Sensor Logger": (
        ["Phone timestamp;sensor timestamp [ns];timestamp [ms];ecg [uV]"],
        lambda n, t, v: (
            f"{format_night_time(n // 73 * 73 / 360).isoformat()};{6 * 10**17 + round(t * 1e9)};"
            f"{t * 1000};{round(v * 1000)}"
        ),
    ),
    "rate in a remark": (["# Sampling Rate (Hz):= 360.00", "# Units: mV", "# Notch: 50 Hz"], lambda n, t, v: str(v)),
    "unit in the name": (["ecg_uv,timestamp_us"], lambda n, t, v: f"{v * 1000:.0f},{t * 1e6:.0f}"),
}
ADC_COUNT_LAYOUTS = {
    "millis": ([], lambda n, t, v: f"{5000 + int(t * 1000)},{to_adc_counts(v)}"),
    "boot messages": (["ets Jun  8 2016 00:22:57", "Starting"], lambda n, t, v: f"{int(t * 1e6)} {to_adc_counts(v)}"),
    "serial monitor": (
        [],
        lambda n, t, v: f"{format_night_time(n // 12 / 30):%H:%M:%S.%f}"[:-3] + f" -> {to_adc_counts(v)}",
    ),
    "serial plotter": ([], lambda n, t, v: f"Time:{int(t * 1000)},ECG:{to_adc_counts(v)},BPM:{70 + n // 900}"),
    "whole seconds": (
        ["Timestamp,Value"],
        lambda n, t, v: f"{format_night_time(t + 0.4):%d.%m.%Y %H:%M:%S},{to_adc_counts(v)}",
    ),
    "Unix seconds": (["value,time"], lambda n, t, v: f"{to_adc_counts(v)},{1.7e9 + t:.6f}"),
    "ragged": (
        ["time,ecg,hr,rr"],
        lambda n, t, v: f"{1.6e18 + t * 1e9:.0f},{to_adc_counts(v)}" + ",70,850" * (n % 300 == 9),
    ),
    "micros that wrap": (["micros,adc"], lambda n, t, v: f"{int(t * 1e6 - 5e6) % 2**32},{to_adc_counts(v)}"),
    "among other signals": (
        ["t,a,b,c"],
        lambda n, t, v: f"{t:.5f},{500 + 90 * np.sin(t * 7):.0f},{n * 7919 % 101},{to_adc_counts(v)}",
    ),
}
LAYOUTS_WITHOUT_RATE = {
    "bare": ([], lambda n, t, v: str(to_adc_counts(v))),
    "numbered": (["'sample #','MLII','V5'"], lambda n, t, v: f"{n},{to_adc_counts(v)},{to_adc_counts(-v)}"),
    "pandas": ([",0"], lambda n, t, v: f"{n},{to_adc_counts(v)}"),
    "time that only counts": (["time,value"], lambda n, t, v: f"{n},{to_adc_counts(v)}"),
    "labelled": ([], lambda n, t, v: f"ECG Value: {to_adc_counts(v)}"),
    "counting beats": (["beats,signal"], lambda n, t, v: f"{n // 250},{to_adc_counts(v)}"),
}


def make_table(layout, ecg_mv):
    preamble, row = layout
    return [*preamble, *(row(n, n / 360, value) for n, value in enumerate(ecg_mv.tolist()))]


@pytest.mark.parametrize("name", MILLIVOLT_LAYOUTS)
def test_layouts_with_unit_give_same_millivolts(read_text_lines, ecg_mv, name):
    recording = read_text_lines(make_table(MILLIVOLT_LAYOUTS[name], ecg_mv))
    lead = recording.lead()
    assert (lead.rate_hz, lead.calibrated, recording.warnings) == (360, True, ())
    np.testing.assert_allclose(lead.samples[:], ecg_mv, atol=1e-6)


@pytest.mark.parametrize("name", ADC_COUNT_LAYOUTS)
def test_logs_give_rate_and_are_uncalibrated(read_text_lines, ecg_mv, name):
    lead = read_text_lines(make_table(ADC_COUNT_LAYOUTS[name], ecg_mv)).lead()
    assert (lead.rate_hz, lead.calibrated) == (pytest.approx(360, rel=1e-3), False)
    assert lead.samples[:].tolist() == list(map(to_adc_counts, ecg_mv))


@pytest.mark.parametrize("name", [*MILLIVOLT_LAYOUTS, *ADC_COUNT_LAYOUTS])
def test_long_file_parses_like_short_file(read_text_lines, ecg_mv, monkeypatch, name):
    lines = make_table((MILLIVOLT_LAYOUTS | ADC_COUNT_LAYOUTS)[name], ecg_mv)
    for row, stray in {900: "", 1700: "!", 2500: '"', 3300: "# a remark, 1, 2"}.items():
        lines.insert(row, stray)
    whole = read_text_lines(lines).lead()
    monkeypatch.setattr(rows, "BLOCK_CHARACTERS", 5000)
    monkeypatch.setattr(table, "HEAD_CHARACTERS", 60_000)
    blockwise = read_text_lines(lines).lead()
    assert blockwise.rate_hz == pytest.approx(whole.rate_hz)
    np.testing.assert_allclose(blockwise.samples[:], whole.samples[:], atol=1e-6)


@pytest.mark.parametrize("name", LAYOUTS_WITHOUT_RATE)
def test_missing_rate_raises_error_with_preview(read_text_lines, ecg_mv, name):
    lines = make_table(LAYOUTS_WITHOUT_RATE[name], ecg_mv)
    with pytest.raises(formats.RateRequiredError, match="--rate") as error_info:
        read_text_lines(lines)
    assert error_info.value.channels[0].samples.tolist() == list(map(to_adc_counts, ecg_mv))
    assert read_text_lines(lines, 250).lead().duration_s == len(ecg_mv) / 250


def test_single_row_lead_is_read(read_text_lines, ecg_mv):
    np.testing.assert_allclose(read_text_lines([", ".join(map(str, ecg_mv))], 360).lead().samples[:], ecg_mv, atol=1e-6)


def test_single_column_accepts_decimal_commas(read_text_lines, ecg_mv):
    np.testing.assert_allclose(
        read_text_lines(map(format_decimal_comma, ecg_mv), 360).lead().samples[:], ecg_mv, atol=1e-6
    )


@pytest.mark.parametrize(
    ("keys", "rate", "unit", "format_row"),
    [
        ("Name|Date of Birth|Recorded Date|Device|Sample Rate|Unit", "511.5 hertz", "µV", "{:.3f}".format),
        ("Name|Date of Birth|Recorded Date|Device|Sample Rate|Unit", "511.5 hertz", "µV", "{:,.3f}".format),
        ("Name|Geburtstag|Aufzeichnungsdatum|Gerät|Messrate|Einheit", "511,5 Hertz", "µV", format_decimal_comma),
        (
            "Nom|Date de naissance|Date d’enregistrement|Appareil|Fréquence d’échantillonnage|Unité",
            '"511,5\u00a0hertz"',
            "µV",
            lambda value: f"{value:,.3f}".replace(",", "\u202f").replace(".", ","),
        ),
        ("Имя|Дата рождения|Дата записи|Устройство|Частота|Единица", "511,5 герц", "мкВ", format_decimal_comma),
        ("名前|生年月日|記録日|デバイス|サンプルレート|単位", "511.5ヘルツ", "μV", "{:.3f}".format),
    ],
)
def test_apple_watch_exports_are_read_in_any_language(read_text_lines, ecg_mv, keys, rate, unit, format_row):
    name, birth_date_key, recorded, make_device, rate_key, unit_key = keys.split("|")
    preamble = [f"{name},Example Person", f'{birth_date_key},"31.01.1950"', f"{recorded},2024-03-05 10:15:00 +0100"]
    preamble += ["a,b", "c,", "d,1.90", f'{make_device},"Watch6,7"', f"{rate_key},{rate}", "", "", "e,f I"]
    values_uv = np.round(ecg_mv * 1000 + 0.125, 3)
    recording = read_text_lines([*preamble, f"{unit_key},{unit}", "", *map(format_row, values_uv)])
    lead = recording.lead()
    assert (lead.name, lead.rate_hz, lead.calibrated) == ("I", 511.5, True)
    np.testing.assert_allclose(lead.samples[:], values_uv / 1000, atol=1e-6)
    assert (recording.subject.name, recording.subject.birth_date) == ("Example Person", date(1950, 1, 31))
    assert recording.started_at == datetime(2024, 3, 5, 10, 15)


def test_opensignals_selects_second_device_ecg_and_detects_lost_packets(read_text_lines, ecg_mv):
    def make_device(position, sensors):
        columns = ["nSeq", "I1", *(f"A{n + 1}" for n in range(len(sensors)))]
        metadata = {"position": position, "sensor": sensors, "column": columns, "sampling rate": 360}
        return {**metadata, "device": "bitalino_rev", "resolution": [4, 1, *[10] * len(sensors)]}

    header = json.dumps({"b": make_device(1, ["EDABIT", "ECGBIT"]), "a": make_device(0, ["RAW"])})
    data = [f"{n % 16}\t0\t{n % 7}\t{n % 16}\t1\t9\t{to_adc_counts(v)}\t" for n, v in enumerate(ecg_mv)]
    del data[1000:1005]
    lead = read_text_lines(["# OpenSignals Text File Format", f"# {header}", "# EndOfHeader", *data]).lead()
    expected = ecg_mv * 200 * 3 / 1024
    expected[1000:1005] = np.nan
    assert (lead.name, lead.calibrated) == ("A2 ECGBIT", True)
    np.testing.assert_allclose(lead.samples[:], expected, atol=1e-6)


@given(st.lists(st.tuples(st.integers(5, 4200), st.integers(1, 400)), max_size=4), st.integers(500, 60_000))
def test_gap_positions_are_independent_of_block_size(read_text_lines, ecg_mv, cuts, block):
    kept = np.ones(len(ecg_mv), bool)
    for first, count in cuts:
        kept[first // 5 * 5 : min(first // 5 * 5 + count * 5, 4300)] = False
    header, *data = make_table(MILLIVOLT_LAYOUTS["plain"], ecg_mv)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "BLOCK_CHARACTERS", block)
        lead = read_text_lines([header, *np.array(data)[kept]]).lead()
    assert lead.rate_hz == 360
    np.testing.assert_allclose(lead.samples[:], np.where(kept, ecg_mv, np.nan), atol=1e-6)


def test_logger_stall_with_catch_up_creates_no_gap(read_text_lines, ecg_mv):
    timestamps = np.arange(len(ecg_mv)) / 360
    timestamps[2000:2030] = timestamps[2030] - 1e-5 * np.arange(30, 0, -1)
    lead = read_text_lines(["time,ecg", *(f"{t:.6f},{v}" for t, v in zip(timestamps, ecg_mv, strict=True))]).lead()
    assert (lead.rate_hz, len(lead.samples)) == (360, len(ecg_mv))


def test_truncated_lines_and_totals_do_not_shift_samples(read_text_lines, ecg_mv):
    data = [f"{900_000 + 4 * n},{to_adc_counts(v)}" for n, v in enumerate(ecg_mv)]
    data[2000] = data[2000][3:]
    lead = read_text_lines(["96,500", *data, "3900000000,2100000"]).lead()
    assert lead.rate_hz == 250
    assert lead.samples[:].tolist() == list(map(to_adc_counts, ecg_mv))


def test_ecg_column_named_heart_rate_is_read_with_warning(read_text_lines, ecg_mv):
    recording = read_text_lines(["ms,Heart Rate", *(f"{4 * n},{to_adc_counts(v)}" for n, v in enumerate(ecg_mv))])
    assert recording.lead().rate_hz == 250
    assert "'Heart Rate' looks like one" in recording.warnings[0]


def test_every_channel_option_returns_all_map_electrodes(tmp_path, ecg_mv):
    np.savetxt(tmp_path / "map.csv", np.outer(ecg_mv[:400], np.arange(200)), "%.3f", ",")
    assert len(formats.read(tmp_path / "map.csv", 360, every_channel=True).leads) == 200


def test_row_of_totals_below_dated_rows_is_not_sample(read_text_lines, ecg_mv):
    rows = [f"{format_night_time(n / 360)},{v}" for n, v in enumerate(ecg_mv)]
    assert_lead(read_text_lines(["time,ecg (mV)", *rows, "Total,9.5"]), ecg_mv)


def test_typo_in_first_row_is_not_header(read_text_lines, ecg_mv):
    lines = make_table(MILLIVOLT_LAYOUTS["plain"], ecg_mv)
    lines[1] = "0.0,about 0.1"
    assert_lead(read_text_lines(lines), [np.nan, *ecg_mv[1:]], warning="'about 0.1'")


def test_utf_8_minus_signs_are_not_read_as_windows_1252(read_text_lines, ecg_mv):
    lines = make_table(MILLIVOLT_LAYOUTS["plain"], ecg_mv)
    assert_lead(read_text_lines(line.replace("-", "−") for line in lines), ecg_mv)


def test_lead_off_lines_become_gap(read_text_lines, ecg_mv):
    lines = list(map(str, ecg_mv))
    lines[100:300] = ["!"] * 200
    assert np.flatnonzero(np.isnan(read_text_lines(lines, 360).lead().samples[:])).tolist() == list(range(100, 300))


def test_stated_rate_overrides_file_and_warns_of_mismatch(read_text_lines, ecg_mv):
    lines = make_table(MILLIVOLT_LAYOUTS["plain"], ecg_mv)
    assert read_text_lines(lines, 362).warnings == ()
    recording = read_text_lines(lines, 400)
    assert recording.lead().rate_hz == 400
    assert "shows 360 Hz" in recording.warnings[0]


def test_amplifier_volts_are_marked_uncalibrated(read_text_lines, ecg_mv):
    recording = read_text_lines(["Voltage (V)", *map(str, ecg_mv + 1.65)], 360)
    assert not recording.lead().calibrated
    assert "not the size of an ECG" in recording.warnings[0]


@pytest.mark.parametrize(
    ("layout", "expected_message"),
    [
        (
            (["time,ecg"], lambda n, t, v: f"{format_decimal_comma(t)},{format_decimal_comma(v)}"),
            "both separate .* and mark decimals",
        ),
        ((["t;ecg"], lambda n, t, v: f"{n};{to_adc_counts(v) + 500:,}"), "may be a decimal or thousands"),
        ((["t;ecg"], lambda n, t, v: f"{t};({abs(v)})" if v < 0 else f"{t};{v}"), "not plain numbers"),
        ((["time,hr,rr"], lambda n, t, v: f"{t},{70 + n % 5},{800 - n % 9}"), "no ECG channel"),
        ((["time_s,ecg"], lambda n, t, v: f"{t + 1e9 * (n > 99)},{v}"), "days; the limit is"),
        ((["time_s,ecg"], lambda n, t, v: f"{n},{v}"), "rate must be 25 to 400,000 Hz, got 1$"),
        (([], lambda n, t, v: ",".join([str(v)] * 188) * (n < 100)), "188 unnamed columns"),
        (([], lambda n, t, v: "Dear colleague"), "no column of numbers"),
    ],
)
def test_ambiguous_text_is_rejected_with_cause(read_text_lines, ecg_mv, layout, expected_message):
    with pytest.raises(EcgError, match=expected_message):
        read_text_lines(make_table(layout, ecg_mv))


@pytest.mark.parametrize(
    "text",
    [
        "time_s,beat\n1.5,pvc\n0.25,normal\n",
        "\ufeffCorrections\r\n\r\nBEAT;Time (s);by\r\nNormal;0,25;x\r\n;;\r\n PVC ;1,5;y",
        '"time_s"\t"beat"\n"s"\t""\n0.25\tnormal\n1.5\tpvc\n1.5\tpvc',
        "time_s,beat\n0,25,normal\n1,5,pvc",
        "0.25 normal\n1.5 pvc",
    ],
)
def test_label_files_are_read_in_common_layouts(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8", newline="")
    time_s, kind = formats.read_labels(tmp_path / "a.csv")
    assert (time_s.tolist(), kind.tolist()) == ([0.25, 1.5], [Beat.NORMAL, Beat.PVC])


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("time_s,beat\n1,normal\n2,odd", "line 3: 'odd' is not a beat"),
        ("time_s,beat\n#N/A,pvc", "line 2: '#N/A' is not a time"),
        ("time_s,beat\n1,pvc\n1,apc", "both pvc and apc"),
        ("time (ms),beat\n1000,pvc", "must be in seconds"),
        ("sample,symbol\n1000,V", "time_s and beat"),
    ],
)
def test_invalid_label_is_rejected_not_skipped(tmp_path, text, expected_message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(EcgError, match=expected_message):
        formats.read_labels(tmp_path / "a.csv")


@pytest.mark.parametrize("separator", ",;\t")
def test_corpus_index_is_read_as_spreadsheets_save_it(tmp_path, separator):
    text = "Example corpus\n\nDB,Record,Patient,Split,Labels\na,007,Zoë,Train,afib pvc\n,,,,\n"
    (tmp_path / "index.csv").write_text(text.replace(",", separator), encoding="cp1252")
    (entry,) = read_index(tmp_path, "train")
    assert (entry.record, entry.patient, entry.labels) == ("007", "Zoë", {"afib", "pvc"})


def test_row_of_placeholder_units_keeps_header(read_text_lines, ecg_mv):
    header, *data = make_table(MILLIVOLT_LAYOUTS["plain"], ecg_mv)
    assert_lead(read_text_lines([header, ",-", *data]), ecg_mv)
