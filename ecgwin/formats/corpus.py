"""A corpus: a directory of WFDB databases, with an `index.csv` that maps records to patients."""

import csv
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ecgwin.core.errors import EcgError
from ecgwin.formats import write_atomically
from ecgwin.formats.text.cells import find_header, open_text

INDEX_NAME = "index.csv"
INDEX_COLUMNS = ("db", "record", "patient", "split", "labels")

_MAX_TITLE_LINES = 100


@dataclass(frozen=True)
class CorpusEntry:
    """One record. `labels` are findings that hold for the whole of it."""

    db: str
    record: str
    patient: str
    split: str
    labels: frozenset[str]
    header: Path

    def find_annotations(self, extension: str = "atr") -> Path | None:
        """Return the path of one of the record's annotation files, if it has it."""
        path = self.header.with_suffix(f".{extension}")
        return path if path.is_file() else None


def read_index(directory: Path, split: str | None = None) -> list[CorpusEntry]:
    """Return the records of a corpus, or of one of its splits, in the index's order."""
    path = directory / INDEX_NAME
    if not path.is_file():
        raise EcgError(f"{directory} has no {INDEX_NAME}")
    with open_text(path) as file:
        lines = [line for line in file if not line.startswith("```")]
    if not (header := find_header(lines[:_MAX_TITLE_LINES], ("db", "record"))):
        raise EcgError(f"{path} has no header; it needs the columns {','.join(INDEX_COLUMNS)}")
    rows = csv.DictReader(lines[header[0] :], restval="", delimiter=header[1] or " ", skipinitialspace=True)
    rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
    if missing := [name for name in INDEX_COLUMNS if name not in rows.fieldnames]:
        raise EcgError(f"{path} has no column {', '.join(missing)}; it needs {','.join(INDEX_COLUMNS)}")
    entries = [_make_entry(directory, *(row[name].strip() for name in INDEX_COLUMNS)) for row in rows if row["record"]]
    return [entry for entry in entries if split in (None, entry.split)]


def find_records(path: Path, split: str | None = None, annotator: str = "atr") -> list[CorpusEntry]:
    """Return the records of a corpus, the annotated records in a directory, or the record at `path`.

    Without an index, each record counts as a separate patient and `split` is ignored.
    """
    path = path.resolve()
    header = None if path.is_dir() else path.with_suffix(".hea")
    if header and not header.is_file():
        raise EcgError(f"{path}: no such directory or WFDB record")
    database = path.parent if header else path
    if not header and (path / INDEX_NAME).is_file():
        entries = read_index(path, split)
    else:
        indexed = read_index(database.parent) if (database.parent / INDEX_NAME).is_file() else []
        entries = [entry for entry in indexed if entry.db == database.name and header in (None, entry.header)]
        if not entries:
            headers = [header] if header else sorted(database.glob("*.hea"))
            entries = [
                _make_entry(database.parent, database.name, entry.stem, "", split or "", "") for entry in headers
            ]
            if not (entries := [entry for entry in entries if entry.find_annotations(annotator)]):
                raise EcgError(f"{path} has no .{annotator} annotations")
        entries = [entry for entry in entries if header or split in (None, entry.split)]
    if not entries:
        raise EcgError(f"{path} has no {f'{split} ' if split else ''}records in its index")
    return entries


def write_index(directory: Path, entries: Sequence[CorpusEntry]) -> None:
    with (
        write_atomically([directory / INDEX_NAME], overwrite=True) as (temporary_path,),
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        rows = (
            (entry.db, entry.record, entry.patient, entry.split, " ".join(sorted(entry.labels))) for entry in entries
        )
        csv.writer(file).writerows([INDEX_COLUMNS, *rows])


def is_held_out(patient: str, fraction: float = 0.2) -> bool:
    """Return whether `patient` is in the validation split, which depends only on the ID's hash."""
    return zlib.crc32(patient.encode()) / 2**32 < fraction


def _make_entry(directory: Path, db: str, record: str, patient: str, split: str, labels: str) -> CorpusEntry:
    findings = frozenset(labels.lower().split())
    return CorpusEntry(
        db, record, patient or f"{db}-{record}", split.lower(), findings, directory / db / f"{record}.hea"
    )
