import csv
import re
from dataclasses import replace

import edfio
import numpy as np
import pydicom
import pytest
import wfdb
from hypothesis import given
from hypothesis import strategies as st

from ecgwin import formats
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.progress import Cancelled
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Episode, PWaves
from ecgwin.formats.writing.csv_table import escape_cell

every_format = pytest.mark.parametrize("kind", formats.WRITE_FORMATS)


def write_export(directory, recording, kind, **options):
    path = directory / f"out{formats.WRITE_FORMATS[kind]}"
    formats.write(path, recording, kind, **{"strip_s": (0, 3600), **options})
    return path


def test_wfdb_library_reads_exported_samples_times_and_labels(tmp_path, recording, labels):
    path = write_export(tmp_path, recording, "wfdb", **labels)
    record = wfdb.read_record(path, layout="uniform")
    np.testing.assert_allclose(record.signals.values[:, 0], recording.leads[0].samples, atol=1e-6)
    assert (record.metadata.fs, record.metadata.base_datetime) == (360, recording.started_at)
    assert not wfdb.check_record(path.with_suffix(""))
    annotations = wfdb.read_annotations(path.with_suffix(".atr"))
    assert "".join(annotations.symbol) == "+NLRS+VFE/Q"
    assert (annotations.sample[1], annotations.aux_note[5]) == (450, "(AFIB")


def test_wfdb_labels_round_trip(tmp_path, recording, labels):
    beats, episodes = formats.read_annotations(write_export(tmp_path, recording, "wfdb", **labels))
    assert beats.kind.tolist() == list(Beat)
    np.testing.assert_allclose(beats.time_s, labels["beats"].time_s)
    assert list(episodes) == labels["episodes"]


@pytest.mark.parametrize("kind", ["csv", "edf", "dicom"])
def test_export_names_every_rhythm(tmp_path, recording, kind):
    episodes = [Episode(rhythm, rhythm / 4, (rhythm + 1) / 4) for rhythm in Rhythm]
    content = write_export(tmp_path, recording, kind, episodes=episodes).read_bytes()
    assert {rhythm.label.encode() for rhythm in Rhythm} <= set(re.findall(rb"(?:,|Rhythm: )([a-z_0-9]+)", content))


def test_wfdb_export_uses_standard_rhythm_labels(tmp_path, recording):
    expected = {
        "av_block_2": "(BII",
        "av_block_3": "(B3",
        "junctional": "(NOD",
        "ivr": "(IVR",
        "bigeminy": "(B",
        "trigeminy": "(T",
    }
    episodes = [Episode(Rhythm.from_label(label), index, index + 1) for index, label in enumerate(expected)]
    path = write_export(tmp_path, recording, "wfdb", episodes=episodes)
    assert list(wfdb.read_annotations(path.with_suffix(".atr")).aux_note) == list(expected.values())


def test_wfdb_export_crops_p_waves_and_marks_blocked_ones(tmp_path, recording, labels):
    p_waves = PWaves(np.array([1.0, 2.5, 3.5]), np.array([False, True, False]))
    path = write_export(tmp_path, recording, "wfdb", **labels, p_waves=p_waves, strip_s=(2, 4))
    waves, beats = (wfdb.read_annotations(path.with_suffix(suffix)) for suffix in (".pwave", ".atr"))
    assert (waves.sample.tolist(), "".join(waves.symbol)) == ([180, 540], "pp")
    assert ("".join(beats.symbol), beats.sample[-1]) == ("+LRx", 540)


def test_edfio_reads_exported_samples_times_and_labels(tmp_path, recording, labels):
    edf = edfio.read_edf(write_export(tmp_path, recording, "edf", **labels))
    samples = recording.leads[0].samples
    present = np.isfinite(samples)
    np.testing.assert_allclose(edf.signals[0].data[:4000][present], samples[present], atol=1e-6)
    assert (edf.signals[0].sampling_frequency, edf.startdatetime) == (360, recording.started_at)
    assert (edf.patient.name, edf.patient.sex) == ("Ornek_Isil_Caglayan", "F")
    assert edf.is_continuous
    assert [
        (annotation.onset, annotation.text) for annotation in edf.annotations if annotation.text.startswith("Beat")
    ] == [(beat + 1.25, f"Beat: {beat.label}") for beat in Beat]
    (gap,) = (annotation for annotation in edf.annotations if annotation.text == "Missing signal")
    assert (gap.onset, gap.duration) == pytest.approx((1000 / 360, 400 / 360))


def test_pydicom_reads_exported_strip(tmp_path, recording, labels):
    dataset = pydicom.dcmread(write_export(tmp_path, recording, "dicom", strip_s=(5, 10), **labels))
    np.testing.assert_allclose(dataset.waveform_array(0)[:, 0], recording.leads[0].between(5, 10), atol=1e-6)
    assert (dataset.PatientName, dataset.AcquisitionDateTime[:14]) == ("Örnek Işıl Çağlayan", "20240305143020")
    annotations = [(a.ReferencedSamplePositions, a.UnformattedTextValue) for a in dataset.WaveformAnnotationSequence]
    assert annotations[:2] == [(1, "Rhythm: afib"), (91, "Beat: pvc")]


def test_csv_export_puts_labels_in_matching_rows(tmp_path, recording, labels):
    with write_export(tmp_path, recording, "csv", **labels).open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    samples = [float(row["II (mV)"] or "nan") for row in rows]
    np.testing.assert_allclose(samples, recording.leads[0].samples, atol=1e-6)
    assert [(float(row["time_s"]), row["beat"]) for row in rows if row["beat"]][4] == (5.25, "pvc")
    assert rows[720]["note"] == "'" + recording.notes[0].text


@every_format
def test_exports_round_trip_with_gaps(tmp_path, recording, labels, kind):
    round_tripped = formats.read(write_export(tmp_path, recording, kind, **labels))
    assert [(lead.name, lead.rate_hz, lead.calibrated) for lead in round_tripped.leads] == [
        ("II", 360, True),
        ("V1", 360, True),
    ]
    np.testing.assert_allclose(round_tripped.leads[1].samples[:], recording.leads[1].samples, atol=1e-6)
    assert round_tripped.warnings == ()
    if kind != "csv":
        assert round_tripped.started_at == recording.started_at
        assert (round_tripped.subject.record_number, round_tripped.subject.birth_date) == (
            "EX-0042",
            recording.subject.birth_date,
        )
    if kind in ("wfdb", "edf"):
        assert round_tripped.notes == recording.notes
    if kind in ("wfdb", "dicom"):
        assert round_tripped.subject.name == recording.subject.name


@every_format
@pytest.mark.parametrize(("rate_hz", "zero"), [(513.625, 512), (256.308605, 8_000_000)])
def test_uncalibrated_counts_at_fractional_rate_round_trip_exactly(tmp_path, ecg_mv, kind, rate_hz, zero):
    counts = np.round(ecg_mv * 200 + zero).astype(np.float32)
    lead = formats.read(write_export(tmp_path, Recording((Lead("value", rate_hz, counts, False),)), kind)).lead()
    assert not lead.calibrated
    assert lead.rate_hz == pytest.approx(rate_hz, rel=2e-7)
    np.testing.assert_array_equal(lead.samples[:], counts)


@every_format
def test_anonymous_export_contains_no_identifiers(tmp_path, recording, labels, kind):
    path = write_export(tmp_path, recording, kind, anonymous=True, **labels)
    content = b"".join(output_path.read_bytes() for output_path in tmp_path.glob("out.*"))
    for identifiers in (
        b"EX-0042",
        b"rnek",
        b"Example",
        b"1950-",
        b"195001",
        b"-1950",
        b"/2024",
        b"20240305",
        b"-2024",
    ):
        assert identifiers not in content
    round_tripped = formats.read(path)
    assert (round_tripped.subject, round_tripped.started_at, round_tripped.notes) == (None, None, ())


@every_format
def test_existing_file_is_replaced_only_with_overwrite(tmp_path, recording, kind):
    path = write_export(tmp_path, recording, kind)
    before = path.read_bytes()
    with pytest.raises(formats.OutputExistsError, match=path.name):
        write_export(tmp_path, recording, kind, strip_s=(0, 2))
    assert path.read_bytes() == before
    write_export(tmp_path, recording, kind, strip_s=(0, 2), overwrite=True)
    assert formats.read(path).lead().duration_s == 2


def test_overwriting_wfdb_record_removes_old_labels(tmp_path, recording, labels):
    write_export(tmp_path, recording, "wfdb", **labels)
    path = write_export(tmp_path, recording, "wfdb", anonymous=True, overwrite=True)
    assert len(formats.read_annotations(path)[0]) == 0
    assert formats.read(path).notes == ()


def test_wfdb_export_accepts_any_file_name(tmp_path, recording, labels):
    names = ["örnek kayıt 1.2", "ärnek kayıt 1.2"]
    headers = [formats.write(tmp_path / name, recording, "wfdb", **labels)[0] for name in names]
    assert len(formats.read(headers[0]).leads) == 2
    assert len(formats.read_annotations(headers[1])[0]) == len(Beat)


@every_format
def test_canceled_export_leaves_no_files(tmp_path, recording, kind):
    def cancel_export(_):
        raise Cancelled

    with pytest.raises(Cancelled):
        write_export(tmp_path, recording, kind, progress=cancel_export)
    assert not list(tmp_path.iterdir())


def test_lower_rate_lead_preserves_timing(tmp_path, recording, ecg_mv):
    mixed = replace(recording, leads=(Lead("II", 360.0, ecg_mv), Lead("V1", 180.0, ecg_mv[::2])))
    slower = formats.read(write_export(tmp_path, mixed, "edf")).lead("V1")
    np.testing.assert_allclose(slower.samples[:][::2], ecg_mv[::2], atol=1e-3)


def test_invalid_export_request_raises_specific_error(tmp_path, recording):
    with pytest.raises(EcgError, match="no samples from 50 to 60 s"):
        write_export(tmp_path, recording, "dicom", strip_s=(50, 60))
    with pytest.raises(EcgError, match="cannot write"):
        write_export(tmp_path / "absent", recording, "edf")


def test_beats_csv_round_trips_through_read_labels(tmp_path, labels):
    path, beats = tmp_path / "a.beats.csv", labels["beats"]
    formats.write_beats(path, beats, rate_hz=360, columns={"labelled_by": ["@example"] * len(beats)})
    assert path.read_text().splitlines()[1] == "1.250,normal,unknown,unknown,1.000,'@example"
    time_s, kind = formats.read_labels(path)
    assert (time_s.tolist(), kind.tolist()) == (beats.time_s.tolist(), beats.kind.tolist())


def test_beats_export_as_wfdb_annotations(tmp_path, labels):
    formats.write_beats(tmp_path / "a b.atr", labels["beats"], rate_hz=360)
    annotations = wfdb.read_annotations(tmp_path / "a b.atr")
    assert ("".join(annotations.symbol), annotations.fs, annotations.sample[0]) == ("NLRSVFE/Q", 360, 450)


@given(st.text('=+-@;"a1 \t\r\n', max_size=8))
def test_exported_text_is_never_a_formula(text):
    for cell in escape_cell(text).split(";"):
        assert not cell.lstrip(' "').startswith(("=", "+", "-", "@", "\t", "\r"))


@every_format
def test_anonymous_file_keeps_only_standard_lead_names(tmp_path, recording, kind):
    names = ("MLII", "Zyxwvu ECG", "ECG 2", "Zyxwvu III", "aVR")
    leads = tuple(replace(recording.leads[0], name=name) for name in names)
    path = write_export(tmp_path, replace(recording, leads=leads), kind, anonymous=True)
    assert not any(b"Zyxwvu" in file.read_bytes() for file in tmp_path.iterdir())
    assert [lead.name for lead in formats.read(path).leads] == ["MLII", "ECG 1", "ECG 2", "ECG 3", "aVR"]


@pytest.mark.parametrize("strip_s", [(np.nan, 5), (0, np.nan)])
def test_nan_strip_limit_is_rejected(tmp_path, recording, strip_s):
    with pytest.raises(EcgError, match=r"strip_s .*nan"):
        write_export(tmp_path, recording, "csv", strip_s=strip_s)


@pytest.mark.parametrize("name", ["study_1", "-study", "s" * 50, "örnek kayıt 1.2"])
def test_wfdb_record_name_equals_the_name_of_each_file(tmp_path, recording, labels, name):
    paths = formats.write(tmp_path / f"{name}.hea", recording, "wfdb", **labels)
    record_name = paths[0].read_text(encoding="utf-8").split()[0]
    assert {path.stem for path in tmp_path.iterdir()} == {record_name}


def test_wfdb_record_name_over_the_limit_is_rejected(tmp_path, recording):
    with pytest.raises(EcgError, match="1 to 50 characters"):
        formats.write(tmp_path / ("s" * 51), recording, "wfdb")


def test_wfdb_brackets_each_vf_episode(tmp_path, recording):
    limits_s = (0, 2, 5, 8, 4000 / 360)
    episodes = list(map(Episode, (Rhythm.SINUS, Rhythm.VF) * 2, limits_s[:-1], limits_s[1:], strict=True))
    path = write_export(tmp_path, recording, "wfdb", episodes=episodes)
    annotations = wfdb.read_annotations(path.with_suffix(".atr"))
    assert "".join(annotations.symbol) == "++[]++[]"
    assert annotations.sample.tolist() == [0, 720, 720, 1800, 1800, 2880, 2880, 4000]
    assert list(formats.read_annotations(path)[1]) == episodes


@pytest.mark.parametrize("center", [8_000_000, -8_000_000, 16_000_000])
@pytest.mark.parametrize("amplitude", [2, 20, 2000])
def test_wfdb_baseline_fits_32_bits_and_counts_stay_exact(tmp_path, center, amplitude):
    counts = np.round(center + amplitude * np.sin(np.arange(1000) / 9)).astype(np.float32)
    path = write_export(tmp_path, Recording((Lead("ECG", 360.0, counts, False),)), "wfdb")
    baseline = int(re.search(r"\((-?\d+)\)", path.read_text())[1])
    assert abs(baseline) + 2**15 < 2**31
    np.testing.assert_array_equal(wfdb.read_record(path, layout="uniform").signals.values[:, 0], counts)
