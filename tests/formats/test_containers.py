import gzip
import json
import struct
from binascii import crc_hqx

import h5py
import numpy as np
import pytest

from ecgwin import formats
from ecgwin.core.errors import EcgError
from tests.formats.helpers import assert_lead, insert_gap, make_apple_export, make_ods, make_xlsx, make_zip


@pytest.fixture
def write_file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["Jürgen Müller", "José Muñoz", "Hélène Lefèvre", "Søren Åberg"])
def test_encoding_keeps_name_and_microvolts(read_text_lines, ecg_mv, encoding, name):
    rows = (f"{n / 360 * 1e6:.0f};{value * 1000:.0f}" for n, value in enumerate(ecg_mv[:720]))
    recording = read_text_lines([f"Name;{name}", "Zeit (µs);EKG (µV)", *rows], encoding=encoding)
    assert_lead(recording, ecg_mv[:720])
    assert recording.subject.name == name


def make_sheet(ecg_mv):
    return [["Resting ECG"], [], ["Time (s)", "ECG (mV)"], *([n / 360, value] for n, value in enumerate(ecg_mv))]


def test_workbook_skips_sheets_without_ecg(write_file, ecg_mv):
    sheets = {"Notes": [["Example"]], "Empty": [], "Summary": [[1, 72], [2, 75], [3, 71]], "Data": make_sheet(ecg_mv)}
    assert_lead(formats.read(write_file("a.xlsx", make_xlsx(sheets))), ecg_mv)


def test_workbook_column_keeps_rate_and_empty_cells(write_file, ecg_mv):
    rows = [["Sample rate", 360], ["Unit", "mV"], [], *([value] for value in ecg_mv)]
    rows[1003:1003] = [[]] * 500
    assert_lead(formats.read(write_file("a.xlsx", make_xlsx({"Data": rows}))), insert_gap(ecg_mv, 1000, 500))


def test_each_ecg_sheet_is_one_source(write_file, ecg_mv):
    path = write_file("a.xlsx", make_xlsx({"At rest": make_sheet(ecg_mv), "At_rest": make_sheet(-ecg_mv)}))
    assert [source.name for source in formats.open_sources(path)] == ["At_rest", "At_rest(2)"]
    assert_lead(formats.read_all(path)[1], -ecg_mv)
    with pytest.raises(EcgError, match="holds 2 ECGs"):
        formats.read(path)


def test_opendocument_sheet_is_read(write_file, ecg_mv):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = "".join(f"<table:table-row>{cell.format(value)}</table:table-row>" for value in ecg_mv)
    rows += '<table:table-row table:number-rows-repeated="1000000"><table:table-cell/></table:table-row>'
    assert_lead(formats.read(write_file("a.ods", make_ods(rows)), 360), ecg_mv, calibrated=False)


def test_apple_health_archive_gives_each_ecg_and_isolates_damaged_one(write_file, ecg_mv):
    members = {
        "apple_health_export/export.xml": "<HealthData/>",
        "apple_health_export/clinical-records/a.json": '{"a": 1}',
        "apple_health_export/electrocardiograms/ecg_2024-03-05.csv": make_apple_export(ecg_mv),
        "apple_health_export/electrocardiograms/ecg_2024-03-06.csv": make_apple_export(ecg_mv) + "1x\n" * 500,
        "apple_health_export/electrocardiograms/ecg_2024-03-07.csv": make_apple_export(-ecg_mv),
        "__MACOSX/apple_health_export/electrocardiograms/._ecg_2024-03-05.csv": "\0\5",
    }
    first, damaged, last = formats.open_sources(write_file("export.zip", make_zip(members)))
    assert (first.name, last.name) == ("ecg_2024-03-05", "ecg_2024-03-07")
    assert_lead(last.build_recording(formats.ReadOptions()), -ecg_mv)
    with pytest.raises(EcgError, match="not plain numbers"):
        damaged.build_recording(formats.ReadOptions())


def test_archive_member_name_cannot_leave_output_directory(write_file, ecg_mv):
    members = {name: make_apple_export(ecg_mv[:400]) for name in ("../../a.csv", "x\\..\\b:c.csv")}
    members["readme.txt"] = "Two examples"
    assert [source.name for source in formats.open_sources(write_file("a.zip", make_zip(members)))] == ["a", "x_b_c"]


def test_gzipped_text_is_read(write_file, ecg_mv):
    assert_lead(formats.read(write_file("a.csv.gz", gzip.compress(make_apple_export(ecg_mv).encode()))), ecg_mv)


@pytest.mark.parametrize(
    ("members", "expected_message"),
    [
        ({"export.xml": "<HealthData/>"}, "no ECG among its 1 files"),
        ({"a.edf": "0"}, r"\.edf file cannot be read inside an archive"),
        ({"a.zip": "0"}, r"\.zip file cannot be read inside an archive"),
        ({"a.txt": "Hello", "b.txt": "Goodbye"}, "holds no ECG; in 'a', it is text with no column of numbers"),
    ],
)
def test_archive_without_readable_ecg_names_cause(write_file, members, expected_message):
    with pytest.raises(EcgError, match=expected_message):
        formats.read(write_file("a.zip", make_zip(members)))


JSON_LAYOUTS = {
    "array and rate": lambda values: {"heartRate": 105, "samplingRate": 360, "unit": "mV", "samples": values},
    "nested": lambda values: {
        "acc": {"fs": 50, "unit": "g", "data": values * 2},
        "ecg": {"fs": 360, "unit": "mV", "data": values},
    },
    "objects": lambda values: [{"time_s": n / 360, "ecg_mv": value} for n, value in enumerate(values)],
    "text values": lambda values: [{"time": f"12:00:{n / 360:07.4f}", "mV": str(v)} for n, v in enumerate(values)],
    "pairs": lambda values: {"unit": "mV", "data": [[n / 360, value] for n, value in enumerate(values)]},
    "leads": lambda values: {
        "fs": 360,
        "leads": [
            {"name": "I", "units": "mV", "samples": [-value for value in values]},
            {"name": "II", "units": "mV", "samples": values},
        ],
    },
    "packets of objects": lambda values: [
        {"samples": [{"timeStamp": round((n + k) / 360 * 1e9), "ecg_mv": values[n + k]} for k in range(72)]}
        for n in range(0, len(values), 72)
    ],
}


@pytest.mark.parametrize("name", JSON_LAYOUTS)
def test_json_layouts_give_same_millivolts(read_text_lines, ecg_mv, name):
    assert_lead(read_text_lines([json.dumps(JSON_LAYOUTS[name](ecg_mv.tolist()))]), ecg_mv)


def test_json_lines_with_torn_last_line_warn(read_text_lines, ecg_mv):
    lines = [*map(json.dumps, JSON_LAYOUTS["objects"](ecg_mv.tolist())), '{"time_s": 12.']
    assert_lead(read_text_lines(lines), ecg_mv, warning="last line is cut short")


@pytest.mark.parametrize(
    "make_array",
    [
        lambda values: values.astype(">f4"),
        lambda values: values[None, :, None],
        lambda values: np.asfortranarray([values, -values]),
        lambda values: np.column_stack([np.arange(len(values)) / 360, values]),
        lambda values: np.rec.fromarrays([-values, values], names="resp,ecg"),
    ],
)
def test_numpy_array_is_read_in_any_shape(tmp_path, ecg_mv, make_array):
    np.save(tmp_path / "a.npy", make_array(ecg_mv))
    assert_lead(formats.read(tmp_path / "a.npy", 360), ecg_mv, calibrated=False)


def test_numpy_archive_gives_rate_and_unit(tmp_path, ecg_mv):
    np.savez_compressed(tmp_path / "a.npz", signal=ecg_mv, fs=360, unit="mV")
    assert_lead(formats.read(tmp_path / "a.npz"), ecg_mv)


def test_pickled_array_is_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"a": 1}]), allow_pickle=True)
    with pytest.raises(EcgError, match="pickled Python objects"):
        formats.read(tmp_path / "a.npy", 360)


def test_matlab_73_struct_with_cell_arrays_is_read(tmp_path, ecg_mv):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        for text in ("V1", "II", "mV"):
            file[f"#refs#/{text}"] = np.array([[ord(character)] for character in text], np.uint16)
            file[f"#refs#/{text}"].attrs["MATLAB_class"] = np.bytes_("char")
        for name, texts in {"labels": ("V1", "II"), "units": ("mV", "mV")}.items():
            file[f"study/{name}"] = np.array([[file[f"#refs#/{text}"].ref] for text in texts], h5py.ref_dtype)
        file["study/data"], file["study/Fs"] = [-ecg_mv, ecg_mv], [[360.0]]
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert_lead(formats.read(tmp_path / "a.mat"), ecg_mv)


def test_hdf5_attributes_are_read_and_links_to_other_files_are_not(tmp_path, ecg_mv):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["ecg"] = np.tile(-ecg_mv, 2)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["signal"], file["ecg"] = ecg_mv, h5py.ExternalLink(tmp_path / "other.h5", "ecg")
        file["signal"].attrs.update({"sampling_rate": 360, "unit": "mV"})
    assert_lead(formats.read(tmp_path / "a.h5"), ecg_mv)


def make_scp(ecg_mv, first_sample):
    def add_checksum(content):
        return struct.pack("<H", crc_hqx(content, 0xFFFF)) + content

    def make_section(number, body):
        reserved = b"SCPECG" if number == 0 else bytes(6)
        return add_checksum(struct.pack("<HIBB", number, 16 + len(body), 20, 20) + reserved + body)

    samples = np.round(ecg_mv * 200).astype("<i2").tobytes()
    leads = make_section(3, struct.pack("<BBIIBx", 1, 0b1100, first_sample, len(ecg_mv), 2))
    rhythm = make_section(6, struct.pack("<HHBBH", 5000, 2000, 0, 0, len(samples)) + samples)
    pointers = struct.pack("<HIIHIIHII", 0, 46, 7, 3, len(leads), 53, 6, len(rhythm), 53 + len(leads))
    sections = make_section(0, pointers) + leads + rhythm
    return add_checksum(struct.pack("<I", 6 + len(sections)) + sections)


@pytest.mark.parametrize("first_sample", [0, 1])
def test_scp_is_read_whether_numbered_from_0_or_1(write_file, ecg_mv, first_sample):
    assert_lead(formats.read(write_file("a.scp", make_scp(ecg_mv, first_sample))), ecg_mv, 500)


def test_truncated_scp_names_both_sizes(write_file, ecg_mv):
    with pytest.raises(EcgError, match="announces 8,744 bytes, but has 5,000"):
        formats.read(write_file("a.scp", make_scp(ecg_mv, 1)[:5000]))


def test_acq_file_gives_ecg_channel_and_markers(shared):
    recording = formats.read(shared / "files" / "biopac" / "physio.acq")
    assert [(lead.name, lead.calibrated) for lead in recording.leads] == [("EKG - ERS100C", True)]
    assert (recording.notes[1].time_s, recording.notes[1].text) == (4.309, "Breathe In")


def test_damaged_acq_file_is_rejected_without_library_output(write_file, capfd):
    with pytest.raises(EcgError, match=r"AcqKnowledge.*damaged"):
        formats.read(write_file("a.acq", bytes(range(256))))
    assert capfd.readouterr() == ("", "")
