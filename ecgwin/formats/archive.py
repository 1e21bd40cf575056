"""ZIP and gzip archives. Members are unpacked in memory, since a temporary file must not hold patient data."""

import gzip
import io
import re
import struct
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from ecgwin.core.errors import EcgError
from ecgwin.formats.contents import Parts
from ecgwin.formats.tables.assembly import MAX_ECGS
from ecgwin.formats.text import signals
from ecgwin.formats.text.cells import decode_stream
from ecgwin.formats.validation import NoEcgError, check_count, check_decompressed_size, convert_decode_errors

MAX_MEMBERS = 300_000

_MAKER_MEMBER = re.compile(r"(.*/)?(electrocardiograms/[^/]+|signal|afib_ecg_reading[^/]*)\.csv")
"""The ECGs among the many files that Apple Health, Withings and Fitbit export."""
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".json", ".jsonl", *_WORKBOOK_SUFFIXES)
_FILE_SUFFIXES = (".hea", ".edf", ".bdf", ".dcm", ".scp", ".ecg", ".mat", ".wav", ".acq", ".h5", ".npy", ".zip", ".gz")
"""Of formats that are read from a file, and of nested archives."""
_UNPACK_BYTES = 1 << 22


def read_zip(path: Path) -> Parts:
    """Read an archive, or one of the formats that are ZIP files: XLSX, ODS and NumPy's NPZ."""
    _check_directory_size(path)
    with ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not _is_hidden(member)]
        check_count(len(members), MAX_MEMBERS, "files")
        names = {member.filename for member in members}
        if names & {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}:
            return read_workbook(path)
        if names and all(name.endswith(".npy") for name in names):
            from ecgwin.formats import numpy_arrays

            return numpy_arrays.read_npz(archive)
        members = [member for member in members if _MAKER_MEMBER.fullmatch(member.filename)] or [
            member for member in members if _get_suffix(member) in _TABLE_SUFFIXES + _FILE_SUFFIXES
        ]
        if not members:
            raise NoEcgError(f"it is a ZIP archive with no ECG among its {len(names):,} files")
        check_count(len(members), MAX_ECGS, "files that may be ECGs")
        check_decompressed_size(sum(member.file_size for member in members if _get_suffix(member) in _TABLE_SUFFIXES))
        parts: Parts = []
        for member in sorted(members, key=lambda member: member.filename):
            stem = PurePosixPath(member.filename).stem
            try:
                parts += [(f"{stem} {name}".strip(), part) for name, part in _read_member(archive, member)]
            except EcgError as error:
                parts.append((stem, error))
        return parts


def read_gzip(path: Path) -> Parts:
    with gzip.open(path) as file:
        while file.read(_UNPACK_BYTES):
            check_decompressed_size(file.tell())
        file.seek(0)
        return signals.read_stream(decode_stream(file))  # type: ignore[arg-type]


def read_workbook(path: Path) -> Parts:
    from ecgwin.formats import workbook

    check_decompressed_size(path.stat().st_size)
    with path.open("rb") as file:
        return workbook.read_stream(file)


def _read_member(archive: ZipFile, member: ZipInfo) -> Parts:
    if _get_suffix(member) in _FILE_SUFFIXES:
        raise EcgError(f"a {_get_suffix(member)} file cannot be read inside an archive; unpack it first")
    if member.flag_bits & 1:
        raise EcgError("it is protected by a password; unpack it first")
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise EcgError(f"its compression method {member.compress_type} is not supported; unpack it first")
    with convert_decode_errors("it cannot be unpacked"), archive.open(member) as file:
        if _get_suffix(member) not in _WORKBOOK_SUFFIXES:
            return signals.read_stream(decode_stream(file))  # type: ignore[arg-type]
        from ecgwin.formats import workbook

        return workbook.read_stream(io.BytesIO(file.read(member.file_size)))


def _check_directory_size(path: Path) -> None:
    """Reject too many members before `ZipFile` builds an object for each."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - (1 << 16) - 100, 0))
        tail = file.read()
    if 0 <= (position := tail.rfind(b"PK\6\6")) <= len(tail) - 56:  # Only ZIP64 allows over 65,535.
        check_count(struct.unpack_from("<Q", tail, position + 32)[0], MAX_MEMBERS, "files")


def _get_suffix(member: ZipInfo) -> str:
    return PurePosixPath(member.filename).suffix.casefold()


def _is_hidden(member: ZipInfo) -> bool:
    return member.is_dir() or "__MACOSX" in member.filename or PurePosixPath(member.filename).name.startswith(".")
