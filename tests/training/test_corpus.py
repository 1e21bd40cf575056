import pytest

from ecgwin.core.errors import EcgError
from ecgwin.formats.corpus import find_records, read_index


def test_read_index_accepts_spreadsheet_csv(tmp_path):
    text = "DB, Record,Patient,Split,Labels\r\nx,1,,Train,AFib rbbb\r\n\r\n,,,,\r\nx,2,p,test\r\n"
    (tmp_path / "index.csv").write_text(text, encoding="utf-8-sig")
    (entry,) = read_index(tmp_path, "train")
    assert (entry.patient, entry.labels, entry.header) == ("x-1", {"afib", "rbbb"}, tmp_path / "x" / "1.hea")


def test_read_index_reports_missing_column(tmp_path):
    (tmp_path / "index.csv").write_text("db,record,split,labels\n")
    with pytest.raises(EcgError, match="no column patient"):
        read_index(tmp_path)


def test_find_records_keeps_patient_ids_for_any_path(corpus):
    assert [entry.patient for entry in find_records(corpus, "train")] == ["p0", "p1", "p2"]
    assert [entry.patient for entry in find_records(corpus / "sim", "test")] == ["p3"]
    assert [entry.patient for entry in find_records(corpus / "sim" / "r3.hea")] == ["p3"]


def test_find_records_rejects_directory_without_annotations(tmp_path):
    with pytest.raises(EcgError, match=r"no \.atr annotations"):
        find_records(tmp_path)
