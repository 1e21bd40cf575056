"""Detects a file's format from its name and its first bytes."""

import re
from enum import Enum
from pathlib import Path

from ecgwin.core.errors import EcgError

OPEN_PATTERNS = (
    "*.hea", "*.edf", "*.bdf", "*.rec", "*.dcm", "*.xml", "*.scp", "*.ecg", "*.mat", "*.wav", "*.acq", "*.h5", "*.hdf5",
    "*.npy", "*.npz", "*.csv", "*.tsv", "*.txt", "*.log", "*.dat", "*.json", "*.jsonl", "*.xlsx", "*.xlsm", "*.xls",
    "*.ods", "*.zip", "*.gz",
)  # fmt: skip


class FileFormat(Enum):
    """The values name the formats in error messages."""

    EDF = "EDF"
    ISHNE = "ISHNE"
    DICOM = "DICOM"
    WAV = "WAV"
    MATLAB = "MATLAB"
    SCP = "SCP-ECG"
    XML = "XML"
    WFDB = "WFDB"
    ACQ = "AcqKnowledge"
    HDF5 = "HDF5"
    NUMPY = "a NumPy array"
    XLS = "a workbook"
    ZIP = "a ZIP archive or workbook"
    GZIP = "gzip"
    TEXT = "text"


_SIGNATURES = (
    (rb"(0 {7}|\xffBIOSEMI)[^\n]{176}[ \d]{8}", FileFormat.EDF),
    (rb"ISHNE1\.0", FileFormat.ISHNE),
    (rb".{128}DICM|[\x02\x08]\0[\0\1\5\x08\x12\x16]\0(UL|UI|CS|DA|.\0\0\0)", FileFormat.DICOM),
    (rb"(RIFF|RIFX|RF64).{4}WAVE", FileFormat.WAV),
    (rb"\x89HDF|MATLAB 7\.3", FileFormat.HDF5),
    (rb"\x93NUMPY", FileFormat.NUMPY),
    (rb"\xd0\xcf\x11\xe0", FileFormat.XLS),
    (rb"PK(\x03\x04|\x05\x06)", FileFormat.ZIP),
    (rb"\x1f\x8b", FileFormat.GZIP),
    (rb"MATLAB [57]\.|[^\0]{4}.{120}(\0\x01IM|\x01\0MI)", FileFormat.MATLAB),
    (rb".{8}\0\0.{12}\0\0.{4}\x07\0\0\0|.{16}SCPECG", FileFormat.SCP),
    (rb"(\xef\xbb\xbf)?\s*<[?!A-Za-z]|\xff\xfe<\0|\xfe\xff\0<", FileFormat.XML),
    (rb"\xff\xfe|\xfe\xff", FileFormat.TEXT),
)
_UNSUPPORTED_SIGNATURES = {
    b"%PDF": "it is a PDF, which holds a picture of an ECG and not its samples",
    b"\x80\x04\x95": "it is a Python pickle, which could run code; save the samples as text or a NumPy array",
    b"ANN  1.0": "it is an ISHNE annotation file; open the .ecg file beside it",
}


def resolve_main_file(path: Path) -> Path:
    header = find_wfdb_header(path)
    if header is None:
        return path
    # Headers of the 2020 challenge start with "A0001.mat", an invalid record name that wfdb rejects.
    with header.open("rb") as file:
        names_matlab_file = file.read(200).partition(b" ")[0].endswith(b".mat")
    return header.with_suffix(".mat") if names_matlab_file and header.with_suffix(".mat").is_file() else header


def detect_format(path: Path) -> FileFormat:
    if not path.is_file():
        raise EcgError("it is a directory, not a file" if path.is_dir() else "there is no such file")
    with path.open("rb") as file:
        leading_bytes = file.read(4096)
    if not leading_bytes.strip():
        raise EcgError("it is empty")
    if path.suffix.lower() == ".hea":
        return FileFormat.WFDB
    if path.suffix.lower() == ".acq" and b"\0" in leading_bytes[:6]:  # It has no signature.
        return FileFormat.ACQ
    for signature, file_format in _SIGNATURES:
        if re.match(signature, leading_bytes, re.DOTALL):
            return file_format
    for signature, message in _UNSUPPORTED_SIGNATURES.items():
        if leading_bytes.startswith(signature):
            raise EcgError(message)
    if path.suffix.lower() == ".mat" and b"\0" in leading_bytes[:4]:  # Version 4 has no signature.
        return FileFormat.MATLAB
    if sum(byte < 9 or 13 < byte < 27 for byte in leading_bytes) > len(leading_bytes) / 50:
        if path.suffix.lower() in (".dat", ".atr"):
            raise EcgError(f"it may be part of a WFDB record, but its header {path.stem}.hea is missing")
        raise EcgError("it is not a kind of file that ECGWin reads")
    return FileFormat.TEXT


def find_wfdb_header(path: Path) -> Path | None:
    """Find the header of a record that is named by its stem or by one of its files."""
    if not path.is_file():
        header = Path(f"{path}.hea")
    elif path.suffix.lower() in (".hea", ".dat", ".mat", ".atr"):
        header = path.with_suffix(".hea")
    else:
        return None
    return header if header.is_file() else None
