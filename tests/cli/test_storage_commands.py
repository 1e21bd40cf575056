import json
from datetime import date, datetime

import numpy as np
import pytest

from ecgwin import formats
from ecgwin.cli.main import main
from ecgwin.core.labels import Beat
from ecgwin.core.recording import Lead, Note, Recording, Subject
from ecgwin.core.results import Beats
from ecgwin.review.session import ReviewSession
from ecgwin.storage.encryption import set_passphrase
from ecgwin.storage.patients import Patient
from ecgwin.storage.store import Store

SUBJECT = Subject("MRN-77", "Example Zyxwvu", date(1960, 1, 2), "F")


@pytest.fixture
def run_cli(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def list_recordings(run_cli):
    return lambda: json.loads(run_cli("list", "--json")[1])


@pytest.fixture
def write_ecg_file(tmp_path, real_ecg):
    def write(name="a.edf", subject=SUBJECT, start_s=0, format="edf", **extra_arguments):
        lead = Lead("II", 360.0, real_ecg.between(start_s, start_s + 20))
        recording = Recording((lead,), datetime(2019, 7, 8, 9, 10), subject, (Note(1.0, "Zyxwvu felt faint"),))
        formats.write(tmp_path / name, recording, format, **extra_arguments)
        return tmp_path / name

    return write


def test_import_stores_file_once_under_named_patient(run_cli, list_recordings, write_ecg_file):
    first, second = write_ecg_file(), write_ecg_file("b.edf", start_s=30)
    status, _, _ = run_cli("import", first, second, first.parent)
    assert status == 0
    assert "already stored as recording 1" in run_cli("import", first)[1]
    rows = [(row["id"], row["patient"], row["patient_id"], row["duration_s"]) for row in list_recordings()]
    assert rows == [(1, SUBJECT.name, 1, 20), (2, SUBJECT.name, 1, 20)]
    assert "MRN-77" in run_cli("list")[1]


@pytest.mark.parametrize(
    "other",
    [Subject("MRN-77", "Example Other"), Subject("MRN-77"), Subject(name=SUBJECT.name), None],
    ids=["number of another", "number alone", "name alone", "nobody"],
)
def test_import_does_not_match_patient_on_one_field(run_cli, list_recordings, write_ecg_file, other):
    assert run_cli("import", write_ecg_file(), write_ecg_file("b.edf", other, 30))[0] == 0
    assert len({row["patient_id"] for row in list_recordings()}) == 2


def test_import_rejects_other_patients_file_unless_accepted(run_cli, list_recordings, write_ecg_file, home):
    with Store(home) as store:
        store.patients.add_patient(Patient("5", "Example Chosen"))
    path = write_ecg_file()
    status, _, err = run_cli("import", path, "--patient", "5")
    assert (status, list_recordings()) == (1, [])
    assert "Example Zyxwvu" in err
    assert run_cli("import", path, "--patient", "5", "--accept-other-patient")[0] == 0
    assert list_recordings()[0]["patient"] == "Example Chosen"


def test_import_reports_invalid_files_and_stores_others(run_cli, list_recordings, write_ecg_file, tmp_path, real_ecg):
    minimal_path = tmp_path / "bare.txt"
    np.savetxt(minimal_path, real_ecg.between(0, 10))
    status, _, err = run_cli("import", tmp_path / "missing.edf", minimal_path, write_ecg_file())
    missing, no_rate = err.splitlines()
    assert (status, len(list_recordings())) == (1, 1)
    assert "missing.edf" in missing
    assert "--rate" in no_rate
    assert run_cli("import", minimal_path, "--rate", 360, "--patient", "new", "--analyze")[0] == 0
    assert (list_recordings()[1]["patient"], list_recordings()[1]["duration_s"]) == ("new", 10)
    assert list_recordings()[1]["beat_count"] > 10


def test_import_stores_wfdb_record_once_with_annotations(run_cli, write_ecg_file, home):
    header = write_ecg_file("r.hea", format="wfdb", beats=Beats.from_labels(np.array([1.0, 2.0]), np.array([0, 4])))
    assert len(run_cli("import", *header.parent.glob("r.*"))[1].splitlines()) == 1
    with Store(home) as store:
        assert store.results.load_reference(1)[0].kind.tolist() == [Beat.NORMAL, Beat.PVC]


@pytest.mark.parametrize("format", ["csv", "wfdb", "edf", "dicom"])
def test_export_round_trips_and_anonymous_omits_identity(run_cli, write_ecg_file, tmp_path, real_ecg, format):
    run_cli("import", write_ecg_file())
    out = tmp_path / "out"
    out.mkdir()
    assert run_cli("export", 1, "--format", format, "--out", out, "--anonymous")[0] == 0
    round_tripped = formats.read(out / f"recording_1{formats.WRITE_FORMATS[format]}")
    np.testing.assert_allclose(round_tripped.lead().between(0, 10), real_ecg.between(0, 10), atol=0.003)
    for path in out.iterdir():
        assert not any(argument in path.read_bytes() for argument in (b"Zyxwvu", b"MRN-77", b"19600102", b"JUL-2019"))
    assert round_tripped.subject is None


def test_export_includes_clinician_labels_and_is_audited(run_cli, write_ecg_file, tmp_path, home):
    run_cli("import", write_ecg_file(), "--analyze")
    with Store(home) as store:
        session = ReviewSession(store, 1)
        session.relabel_beats(session.reading.beats.time_s[3:4], Beat.ESCAPE)
        run_cli("export", 1, "--format", "wfdb", "--out", tmp_path / "out.hea")
        assert store.audit.list_entries()[0].action == "exported"
    assert formats.read_annotations(tmp_path / "out.hea")[0].kind[3] == Beat.ESCAPE


def test_export_does_not_overwrite_by_default(run_cli, write_ecg_file, tmp_path, qapp):
    run_cli("import", write_ecg_file())
    out = tmp_path / "out.pdf"
    out.write_text("precious")
    status, _, err = run_cli("export", 1, "--format", "pdf", "--out", out)
    assert (status, out.read_text()) == (1, "precious")
    assert "--overwrite" in err
    assert run_cli("export", 1, "--format", "pdf", "--out", out, "--overwrite")[0] == 0
    assert out.read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("format", ["csv", "wfdb", "edf", "dicom"])
def test_simulated_flag_survives_export_and_import(run_cli, list_recordings, tmp_path, home, real_ecg, format):
    with Store(home) as store:
        store.recordings.add_recording(Recording((Lead("II", 360.0, real_ecg.between(0, 12)),)), simulated=True)
    path = tmp_path / f"out{formats.WRITE_FORMATS[format]}"
    run_cli("export", 1, "--format", format, "--out", path, "--anonymous", "--strip", 1, 9)
    run_cli("import", path, "--patient", "real")
    assert [row["patient"] for row in list_recordings()] == ["SIMULATED"] * 2


@pytest.mark.parametrize("recording_id", [7, 10**30])
def test_unknown_recording_prints_one_line_error(run_cli, tmp_path, recording_id):
    status, _, err = run_cli("export", recording_id, "--format", "csv", "--out", tmp_path / "x.csv")
    assert (status, err) == (1, f"ecgwin: there is no recording {recording_id}\n")


def test_encrypted_store_requires_passphrase(run_cli, list_recordings, home, monkeypatch):
    with Store(home) as store:
        set_passphrase(store, "a long passphrase")
    assert "ECGWIN_PASSPHRASE" in run_cli("list")[2]
    monkeypatch.setenv("ECGWIN_PASSPHRASE", "a long passphrase")
    assert list_recordings() == []


def test_import_rate_applies_only_to_files_without_a_rate(run_cli, list_recordings, write_ecg_file, tmp_path, real_ecg):
    np.savetxt(tmp_path / "bare.txt", real_ecg.samples[:2500])
    status, _, errors = run_cli("import", write_ecg_file(), tmp_path / "bare.txt", "--rate", 250)
    assert (status, errors) == (0, "")
    assert [row["duration_s"] for row in list_recordings()] == [20, 10]


def test_anonymous_export_of_a_simulated_signal_omits_its_marks(run_cli, tmp_path, home, real_ecg):
    recording = Recording((Lead("II", 360.0, real_ecg.between(0, 12)),), notes=(Note(1.0, "Zyxwvu"),))
    with Store(home) as store:
        store.recordings.add_recording(recording, simulated=True)
    assert run_cli("export", 1, "--format", "csv", "--out", tmp_path / "a.csv", "--anonymous")[0] == 0
    assert "Zyxwvu" not in (tmp_path / "a.csv").read_text()
