import csv
import struct
import tracemalloc
import zlib
from base64 import b64encode
from datetime import date, datetime
from pathlib import Path

import edfio
import numpy as np
import pydicom
import pytest
import soundfile
import wfdb
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from ecgwin import formats
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Lead, Note, Recording, Subject
from ecgwin.formats.ishne import _HEADER
from ecgwin.formats.lazy_samples import insert_gaps
from tests.formats.helpers import assert_lead


def write_wfdb_file(directory, ecg_mv, storage="212"):
    values = np.column_stack([-ecg_mv, ecg_mv, np.sin(np.arange(len(ecg_mv)) / 50)])
    wfdb.write_signals(
        directory / "r",
        values,
        fs=360,
        kind="physical",
        formats=storage,
        channel_names=["V5", "MLII", "RESP"],
        units=["mV"] * 3,
        adc_gain=[200] * 3,
        baseline=[0] * 3,
    )
    return directory / "r.hea"


def write_edf_file(directory, ecg_mv, bdf=False):
    kind, signal = (edfio.Bdf, edfio.BdfSignal) if bdf else (edfio.Edf, edfio.EdfSignal)
    signals = [
        signal(np.sin(np.arange(len(ecg_mv) // 36)), 10, label="Resp chest"),
        signal(ecg_mv * 1000, 360, label="ECG II", physical_dimension="uV", physical_range=(-8000, 4000)),
    ]
    kind(
        signals,
        patient=edfio.Patient(code="EX-1", sex="M", birthdate=date(1950, 1, 31), name="Example_Person"),
        recording=edfio.Recording(startdate=date(2024, 3, 5)),
        annotations=[edfio.EdfAnnotation(7.5, 1.5, "Göğüs ağrısı")],
    ).write(directory / "r.edf")
    return directory / "r.edf"


def write_ishne_file(directory, ecg_mv):
    header = np.zeros(1, _HEADER)
    metadata = {"magic": b"ISHNE1.0", "sample_count": len(ecg_mv), "lead_count": 2, "rate_hz": 360, "id": b"EX-1"}
    for name, value in {**metadata, "nanovolts": 2500, "lead_codes": [11, 6, *[-9] * 10]}.items():
        header[name] = value
    samples = np.round(np.column_stack([-ecg_mv, ecg_mv]) * 400).astype("<i2")
    (directory / "r.ecg").write_bytes(header.tobytes() + samples.tobytes())
    return directory / "r.ecg"


def write_dicom_file(directory, ecg_mv):
    recording = Recording((Lead("I", 360, -ecg_mv), Lead("II", 360, ecg_mv)))
    return formats.write(directory / "r.dcm", recording, "dicom", strip_s=(0, 60))[0]


def write_muse_file(directory, ecg_mv):
    leads = "".join(
        f"<LeadData><LeadID>{name}</LeadID><LeadAmplitudeUnitsPerBit>5</LeadAmplitudeUnitsPerBit>"
        f"<LeadSampleCountTotal>{len(ecg_mv)}</LeadSampleCountTotal>"
        "<LeadAmplitudeUnits>MICROVOLTS</LeadAmplitudeUnits><WaveFormData>"
        f"{b64encode(np.round(sign * ecg_mv * 200).astype('<i2').tobytes()).decode()}"
        "</WaveFormData></LeadData>"
        for name, sign in (("II", 1), ("V1", -1))
    )
    (directory / "r.xml").write_text(
        "<RestingECG><PatientDemographics><PatientID>EX-1</PatientID></PatientDemographics><Waveform>"
        f"<WaveformType>Rhythm</WaveformType><SampleBase>360</SampleBase>{leads}</Waveform></RestingECG>"
    )
    return directory / "r.xml"


def write_aecg_file(directory, ecg_mv):
    def format_sequence(code, value):
        return f'<component><sequence><code code="{code}"/><value>{value}</value></sequence></component>'

    digits = " ".join(str(round(value * 200)) for value in ecg_mv)
    scaled = f'<origin value="0" unit="uV"/><scale value="5" unit="uV"/><digits>{digits}</digits>'
    clock = format_sequence("TIME_RELATIVE", '<head value="0" unit="s"/><increment value="0.002777778" unit="s"/>')
    (directory / "r.xml").write_text(
        '<AnnotatedECG xmlns="urn:hl7-org:v3"><component><series><code code="RHYTHM"/>'
        "<component><sequenceSet>"
        f"{clock}{format_sequence('MDC_ECG_LEAD_II', scaled)}</sequenceSet></component>"
        "</series></component></AnnotatedECG>"
    )
    return directory / "r.xml"


def write_matlab_file(directory, ecg_mv):
    contents = {"data": np.column_stack([-ecg_mv, ecg_mv]), "labels": ["V1", "II"], "units": ["mV"] * 2}
    savemat(directory / "r.mat", {"study": {**contents, "Fs": 360}}, do_compression=True)
    return directory / "r.mat"


def write_wav_file(directory, ecg_mv):
    noise = np.random.default_rng(0).normal(0, 0.1, len(ecg_mv))
    soundfile.write(directory / "r.wav", np.column_stack([noise, ecg_mv]), 360, subtype="FLOAT")
    return directory / "r.wav"


def write_text_file(directory, ecg_mv):
    return formats.write(directory / "r.csv", Recording((Lead("II", 360, ecg_mv),)), "csv")[0]


FILE_WRITERS = {
    "wfdb": write_wfdb_file,
    "flac": lambda directory, ecg_mv: write_wfdb_file(directory, ecg_mv, "516"),
    "edf": write_edf_file,
    "bdf": lambda directory, ecg_mv: write_edf_file(directory, ecg_mv, bdf=True),
    "ishne": write_ishne_file,
    "dicom": write_dicom_file,
    "muse": write_muse_file,
    "aecg": write_aecg_file,
    "matlab": write_matlab_file,
    "wav": write_wav_file,
    "text": write_text_file,
}


def replace_bytes(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))


def read_sample_indexes():
    """Return a parameter for each row of the sample files' indexes, or one that skips if there are none."""
    parameters = []
    for index_path in sorted((Path(__file__).resolve().parents[3] / "shared" / "files").glob("**/index.tsv")):
        rows = csv.DictReader(index_path.read_text(encoding="utf-8").splitlines(), delimiter="\t")
        parameters += [pytest.param(index_path.parent / row["file"], row, id=row["file"]) for row in rows]
    return parameters or [pytest.param(None, None, marks=pytest.mark.skip(reason="needs the files in ../shared"))]


@pytest.mark.parametrize(("path", "row"), read_sample_indexes())
def test_sample_files_match_their_index(path, row):
    rate_hz = float(row["arguments"].split()[1]) if row["arguments"] else None
    if row["expect"] == "refused":
        with pytest.raises(EcgError):
            formats.read(path, rate_hz)
        return
    recording = formats.read(path, rate_hz)
    lead = recording.lead()
    assert lead.rate_hz == pytest.approx(float(row["sampling_rate_hz"]), rel=1e-4)
    assert lead.duration_s == pytest.approx(float(row["duration_s"] or lead.duration_s), rel=0.01)
    # An index names a standard lead exactly, and any other channel by one word of its name.
    assert row["lead"] in ("", lead.name, *lead.name.split("_"))
    assert lead.calibrated or not row.get("in_mv")
    assert recording.warnings == ()


def test_same_ecg_in_three_formats_gives_same_millivolts(shared):
    names = ("dicom/ecgtoolkit_example.dcm", "hl7_aecg/hl7_2003_example.xml", "scp/standard_example.scp")
    dicom, *others = (formats.read(shared / "files" / name).lead("V2").samples[:] for name in names)
    for samples in others:
        np.testing.assert_allclose(samples, dicom, atol=1e-6)


@pytest.mark.parametrize("kind", FILE_WRITERS)
def test_every_format_returns_primary_lead_first(tmp_path, ecg_mv, kind):
    recording = formats.read(FILE_WRITERS[kind](tmp_path, ecg_mv))
    lead = recording.lead()
    assert (lead.rate_hz, lead.calibrated, recording.warnings) == (360, kind != "wav", ())
    assert not any("resp" in file_lead.name.lower() for file_lead in recording.leads)
    np.testing.assert_allclose(lead.samples[:], ecg_mv, atol=2e-4)
    np.testing.assert_allclose(lead.samples[359:1001], ecg_mv[359:1001], atol=2e-4)


@pytest.mark.parametrize("kind", ["wfdb", "flac", "edf", "bdf", "ishne", "dicom", "wav", "muse", "aecg"])
def test_truncated_file_returns_partial_data_with_warning(tmp_path, real_ecg, kind):
    ecg_mv = np.round(real_ecg.samples[: 60 * 360].astype(float), 3)
    path = FILE_WRITERS[kind](tmp_path, ecg_mv)
    samples = path.with_suffix(".dat") if path.suffix == ".hea" else path
    samples.write_bytes(samples.read_bytes()[: int(samples.stat().st_size * 0.4) + 1])
    recording = formats.read(path)
    actual = recording.lead().samples[:]
    assert 0.15 < len(actual) / len(ecg_mv) < 0.85
    np.testing.assert_allclose(actual, ecg_mv[: len(actual)], atol=2e-4)
    assert "cut short" in recording.warnings[0]


@pytest.mark.parametrize("kind", ["wfdb", "edf", "bdf", "ishne", "wav"])
def test_long_file_is_loaded_lazily(tmp_path, ecg_mv, kind):
    formats.read(FILE_WRITERS[kind](tmp_path, ecg_mv))
    path = FILE_WRITERS[kind](tmp_path, np.tile(ecg_mv, 200))
    tracemalloc.start()
    segment = formats.read(path).lead().between(1200, 1212)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 500_000
    np.testing.assert_allclose(segment, ecg_mv, atol=2e-4)


@pytest.mark.parametrize("kind", FILE_WRITERS)
@given(changes=st.lists(st.tuples(st.integers(0, 1200), st.sampled_from(b"\0\xff\x7f9- .,\n<")), max_size=6))
def test_corrupt_file_is_read_or_rejected_with_one_line(tmp_path_factory, ecg_mv, kind, changes):
    path = FILE_WRITERS[kind](tmp_path_factory.mktemp(kind), ecg_mv[:720])
    content = bytearray(path.read_bytes())
    for position_index, byte in changes:
        content[position_index % len(content)] = byte
    path.write_bytes(content)
    try:
        lead = formats.read(path).lead()
        outcome = f"{len(lead.samples[:720])} samples"
    except EcgError as error:
        outcome = str(error)
    assert len(outcome.splitlines()) == 1


@pytest.mark.parametrize("bdf", [False, True])
def test_edf_returns_patient_start_time_and_annotations(tmp_path, ecg_mv, bdf):
    recording = formats.read(write_edf_file(tmp_path, ecg_mv, bdf))
    assert recording.subject == Subject("EX-1", "Example Person", date(1950, 1, 31), "M")
    assert recording.started_at == datetime(2024, 3, 5)
    assert recording.notes == (Note(7.5, "Göğüs ağrısı", 1.5),)


def test_discontinuous_edf_preserves_gap(tmp_path, ecg_mv):
    path = write_edf_file(tmp_path, ecg_mv)
    replace_bytes(path, b"EDF+C", b"EDF+D")
    replace_bytes(path, b"+11\x14\x14", b"+21\x14\x14")
    replace_bytes(path, b"+10\x14\x14", b"+20\x14\x14")
    expected = np.insert(ecg_mv, 3600, np.full(3600, np.nan))
    np.testing.assert_allclose(formats.read(path).lead().samples[:], expected, atol=2e-4)


def test_edf_with_unknown_record_count_is_read_to_end(tmp_path, ecg_mv):
    path = write_edf_file(tmp_path, ecg_mv)
    replace_bytes(path, b"12      1       ", b"-1      1       ")
    recording = formats.read(path)
    assert (recording.lead().duration_s, recording.warnings) == (12, ())


def test_edf_with_more_records_than_announced_is_read_whole_with_warning(tmp_path, ecg_mv):
    path = write_edf_file(tmp_path, ecg_mv)
    replace_bytes(path, b"12      1       ", b"5       1       ")
    assert_lead(formats.read(path), ecg_mv, warning="announces 5 data records, but it holds 12")


@pytest.mark.parametrize("annotation_samples", [0, 30])
def test_edf_with_empty_annotation_channel_is_read(tmp_path, ecg_mv, annotation_samples):
    def format_fields(width, *values):
        return "".join(str(value).ljust(width) for value in values)

    header = format_fields(8, 0) + format_fields(80, "X X X X", "Startdate X X X X")
    header += format_fields(8, "05.03.24", "12.00.00", 768) + "EDF+C".ljust(44) + format_fields(8, 12, 1) + "2   "
    header += format_fields(16, "ECG", "EDF Annotations") + format_fields(80, "", "")
    header += format_fields(8, "uV", "", -32768, -1, 32767, 1, -32768, -32768, 32767, 32767)
    header += format_fields(80, "", "") + format_fields(8, 360, annotation_samples) + format_fields(32, "", "")
    records = np.pad(np.round(ecg_mv * 1000).reshape(12, 360), ((0, 0), (0, annotation_samples)))
    (tmp_path / "a.edf").write_bytes(header.encode() + records.astype("<i2").tobytes())
    assert_lead(formats.read(tmp_path / "a.edf"), ecg_mv)


@pytest.mark.parametrize("directory", ["", "beats/", "C:\\data\\", "../a/"])
@pytest.mark.parametrize(("record", "count"), [("r", 0), ("100", 0), ("100", 4320)])
def test_wfdb_header_with_zero_count_or_directory_is_read(tmp_path, ecg_mv, directory, record, count):
    np.round(ecg_mv * 1000).astype("<i2").tofile(tmp_path / f"{record}.dat")
    lines = f"{directory}{record} 1 360 {count}\n{directory}{record}.dat 16 1000/mV 16 0 0 0 0 ECG\n"
    (tmp_path / f"{record}.hea").write_text(lines)
    assert_lead(formats.read(tmp_path / f"{record}.hea"), ecg_mv)


def test_eeg_only_file_is_rejected(tmp_path, ecg_mv):
    signals = [edfio.EdfSignal(ecg_mv, 360, label=label) for label in ("Fp1.", "C3..", "Cz..", "EOG left")]
    edfio.Edf(signals).write(tmp_path / "r.edf")
    with pytest.raises(EcgError, match="no ECG channel, only Fp1"):
        formats.read(tmp_path / "r.edf")


def test_flat_lead_ii_is_not_primary(tmp_path, ecg_mv):
    leads = (Lead("II", 360, 0 * ecg_mv), Lead("V1", 360, ecg_mv))
    formats.write(tmp_path / "r.edf", Recording(leads), "edf")
    assert [lead.name for lead in formats.read(tmp_path / "r.edf").leads] == ["V1", "II"]


def test_challenge_header_naming_matlab_file_is_read(tmp_path, ecg_mv):
    savemat(tmp_path / "A1.mat", {"val": np.round([-ecg_mv * 1000, ecg_mv * 1000]).astype(np.int16)}, format="4")
    signals = "".join(f"A1.mat 16+24 1000/mV 16 0 28 -1716 0 {name}\n" for name in ("I", "II"))
    (tmp_path / "A1.hea").write_text(f"A1.mat 2 360 4320 05-Feb-2020 11:39:16\n{signals}#Age: 74\n")
    np.testing.assert_allclose(formats.read(tmp_path / "A1.hea").lead().samples[:], ecg_mv, atol=1e-6)


# wfdb's own warning. The reader filters it on import, and pytest resets that filter for each test.
@pytest.mark.filterwarnings("ignore:The base (time|date) is not a valid:UserWarning")
@pytest.mark.parametrize(
    "record_line", ["r 3 360", "r 3 360 4320 05-Feb-2020 11:39:16", "r 3 360 4320 2015-11-06 04:14:00"]
)
def test_physionet_challenge_wfdb_headers_are_read(tmp_path, ecg_mv, record_line):
    path = write_wfdb_file(tmp_path, ecg_mv)
    replace_bytes(path, b"r 3 360 4320", record_line.encode())
    assert formats.read(path.with_suffix(".dat")).lead().duration_s == 12


def test_multi_segment_wfdb_record_preserves_gap(tmp_path, ecg_mv):
    header = write_wfdb_file(tmp_path, ecg_mv).read_text()
    layout = header.replace("r 3 360 4320", "layout 3 360 0").replace("r.dat 212", "~ 0")
    (tmp_path / "layout.hea").write_text(layout)
    (tmp_path / "all.hea").write_text("all/4 3 360 9000\nlayout 0\nr 4320\n~ 360\nr 4320\n")
    expected = np.concatenate([ecg_mv, np.full(360, np.nan), ecg_mv])
    np.testing.assert_allclose(formats.read(tmp_path / "all").lead().samples[:], expected, atol=1e-6)


def test_wfdb_error_names_missing_file(tmp_path, ecg_mv):
    path = write_wfdb_file(tmp_path, ecg_mv)
    path.with_suffix(".dat").rename(tmp_path / "other.dat")
    with pytest.raises(EcgError, match=r"signal file r\.dat is missing"):
        formats.read(path)
    with pytest.raises(EcgError, match=r"header other\.hea is missing"):
        formats.read(tmp_path / "other.dat")


def test_dicom_zero_samples_are_kept_when_padding_is_zero(tmp_path, ecg_mv):
    samples = ecg_mv.copy()
    samples[500:520] = samples[-360:] = 0
    path = write_dicom_file(tmp_path, samples)
    dataset = pydicom.dcmread(path)
    dataset.WaveformSequence[0].WaveformPaddingValue = b"\0\0"
    dataset.save_as(path)
    assert np.flatnonzero(np.isnan(formats.read(path).lead().samples[:])).tolist() == list(range(3960, 4320))


def test_matlab_rate_comes_from_time_vector_or_sidecar_or_is_required(tmp_path, ecg_mv):
    savemat(tmp_path / "a.mat", {"t": np.arange(len(ecg_mv)) / 360, "x": ecg_mv})
    assert formats.read(tmp_path / "a.mat").lead().rate_hz == 360
    savemat(tmp_path / "b.mat", {"val": np.round(ecg_mv * 200 + 1024).astype(np.int16)}, format="4")
    with pytest.raises(formats.RateRequiredError):
        formats.read(tmp_path / "b.mat")
    (tmp_path / "b.info").write_text(
        "Sampling frequency: 360 Hz\nRow\tSignal\tGain\tBase\tUnits\n1\tMLII\t200\t1024\tmV\n"
    )
    np.testing.assert_allclose(formats.read(tmp_path / "b.mat").lead("MLII").samples[:], ecg_mv, atol=1e-6)


def make_matlab_bomb():
    compressor = zlib.compressobj(9)
    first = compressor.compress(bytes(1 << 22)) + compressor.flush(zlib.Z_FULL_FLUSH)
    compressed = first + (compressor.compress(bytes(1 << 22)) + compressor.flush(zlib.Z_FULL_FLUSH)) * 500
    return b"MATLAB 5.0".ljust(124) + b"\0\1IM" + struct.pack("<2I", 15, len(compressed)) + compressed


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.xml", lambda: b"<RestingECG>" + b"<a>" * 100_000, "nested over 100"),
        ("a.xml", lambda: b'<!DOCTYPE a [<!ENTITY b "c">]><RestingECG>&b;</RestingECG>', "entities"),
        ("a.xml", lambda: b"<html><p/></html>", "neither HL7 aECG nor GE MUSE"),
        ("a.mat", make_matlab_bomb, "the limit is 500 MB"),
        ("a.mat", lambda: b"MATLAB 7.3 MAT-file".ljust(600), "not readable as HDF5: it is damaged"),
        ("a.edf", lambda: b"0".ljust(184) + b"256".ljust(52) + b"1       1       9999", "1 to 1,024, got 9999"),
        (
            "a.hea",
            lambda: b"a 1 360 9\na.dat 16x99999999 200 16 0 0 0 0 II\n",
            "99,999,999 samples per frame; the limit",
        ),
        ("a.csv", lambda: b"", "empty"),
        ("a.pdf", lambda: b"%PDF-1.4", "picture of an ECG"),
        ("a.png", lambda: bytes(range(256)), "not a kind of file"),
    ],
)
def test_malicious_and_unsupported_files_are_rejected_with_cause(tmp_path, name, content, expected_message):
    (tmp_path / name).write_bytes(content())
    with pytest.raises(EcgError, match=expected_message):
        formats.read(tmp_path / name)


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=1, max_size=6), st.slices(100))
def test_insert_gaps_slice_matches_full_array(runs, span):
    counts, gaps = np.array(runs).T
    run_starts = np.cumsum(counts) - counts
    positions = run_starts + np.cumsum(gaps) - gaps[0]
    expected = np.full(positions[-1] + counts[-1], np.nan)
    for first, position, count in zip(run_starts, positions, counts, strict=True):
        expected[position : position + count] = np.arange(first, first + count)
    with_gap_samples = insert_gaps(np.arange(counts.sum(), dtype=float), run_starts, positions)
    np.testing.assert_array_equal(with_gap_samples[span.start : span.stop], expected[span.start : span.stop])
