import hashlib
import socket

import numpy as np
import pytest

from ecgwin import formats
from ecgwin.cli.main import main
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Cancelled
from ecgwin.core.recording import Lead, Recording
from ecgwin.formats.corpus import read_index
from ecgwin.training.physionet_download import download_database


def test_fetch_command_downloads_and_indexes_by_patient(server, home):
    assert main(["fetch", "mitdb"]) == 0
    entries = read_index(home / "databases")
    assert [entry.patient for entry in entries] == ["mitdb-100", "mitdb-201", "mitdb-201"]
    for served in server.database.glob("[12]*"):
        assert (home / "databases" / "mitdb" / served.name).read_bytes() == served.read_bytes()


def test_listing_databases_sends_no_request(server, capsys):
    assert main(["fetch"]) == 0
    assert "svdb" in capsys.readouterr().out
    assert not server.asked


def test_large_download_reports_increasing_progress(server, tmp_path):
    formats.write(server.database / "long.hea", Recording((Lead("II", 360, np.sin(np.arange(1_500_000))),)), "wfdb")
    (server.database / "RECORDS").write_text("long\n")
    fractions = []
    (entry,) = download_database("mitdb", tmp_path / "out", progress=fractions.append)
    assert len({fraction for fraction in fractions if 0 < fraction < 1}) >= 2
    assert fractions == sorted(fractions)
    assert len(formats.read(entry.header).lead().samples) == 1_500_000


def test_canceled_download_keeps_complete_records_and_resumes(server, tmp_path):
    def cancel_halfway(fraction):
        if fraction > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        download_database("mitdb", tmp_path / "out", progress=cancel_halfway)
    index = tmp_path / "out" / "index.csv"
    assert [entry.record for entry in read_index(index.parent)] == ["100"]
    index.write_text(index.read_text().replace("train", "test"))
    server.asked.clear()
    download_database("mitdb", index.parent)
    assert [entry.split for entry in read_index(index.parent)] == ["test", "train", "train"]
    assert not [path for path in server.asked if "/100." in path]


def test_corrupt_file_is_rejected_and_removed(server, tmp_path):
    (server.database / "100.dat").write_bytes(b"spoilt")
    with pytest.raises(EcgError, match=r"100\.dat failed its size or SHA-256 check"):
        download_database("mitdb", tmp_path / "out")
    assert not (tmp_path / "out" / "mitdb" / "100.dat").exists()


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("RECORDS", "../100\n", "name must match"),
        ("RECORDS", "999\n", "could not fetch mitdb.*404"),
        ("100.hea", "<html>Sign in</html>", "not the header"),
        ("100.hea", "100 1 360 10\n../100.dat 16\n", "not the header|name must match"),
    ],
)
def test_invalid_record_list_or_header_is_reported(server, tmp_path, file, text, cause):
    (server.database / "SHA256SUMS.txt").unlink()
    (server.database / file).write_text(text)
    with pytest.raises(EcgError, match=cause):
        download_database("mitdb", tmp_path / "out")
    assert not [path for path in (tmp_path / "out").glob("*") if path.name != "mitdb"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["nodb"], "no WFDB database"), (["mitdb", "--records", "7"], "no record 7"), ([".."], "name must match")],
)
def test_invalid_name_prints_one_error_line(server, capsys, arguments, cause):
    assert main(["fetch", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_download_skips_empty_record_and_reads_patient_from_header(server, tmp_path):
    (server.database / "SHA256SUMS.txt").unlink()
    (server.database / "100.hea").write_text("100 0 250 0\n")
    with (server.database / "201.hea").open("a") as header:
        header.write("# <age>: 65 <sex>: F\n# patient 7\n")
    assert [entry.patient for entry in download_database("mitdb", tmp_path / "out")] == ["mitdb-patient-7", "mitdb-201"]


def test_unreachable_server_raises_ecg_error(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        with pytest.raises(EcgError, match=r"could not fetch mitdb from \S+: no response$"):
            download_database("mitdb", tmp_path, server=f"http://127.0.0.1:{unlistening_socket.getsockname()[1]}")


def test_p_wave_annotations_are_downloaded_where_the_database_lists_them(server, tmp_path):
    (server.database / "100.pwave").write_bytes(bytes(2))
    with (server.database / "SHA256SUMS.txt").open("a") as file:
        file.write(f"{hashlib.sha256(bytes(2)).hexdigest()} 100.pwave\n")
    download_database("mitdb", tmp_path / "out")
    assert [path.name for path in (tmp_path / "out" / "mitdb").glob("*.pwave")] == ["100.pwave"]
