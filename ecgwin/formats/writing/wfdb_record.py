"""A WFDB record in format 16. The samples are streamed, where wfdb's writer needs them all in memory."""

import re
from pathlib import Path

import numpy as np

from ecgwin.core.errors import EcgError
from ecgwin.formats import wfdb_annotations
from ecgwin.formats.writing.atomic_write import write_atomically
from ecgwin.formats.writing.export_data import ExportData

_MISSING_VALUE = -32768
_MAX_RECORD_NAME_LENGTH = 50


def write(path: Path, export: ExportData, overwrite: bool) -> list[Path]:
    stem = path.name.removesuffix(".hea").removesuffix(".dat")
    # A record name allows few characters and must equal its header's file name. Escapes keep names unique.
    record = re.sub(r"^-|[^A-Za-z0-9_-]", lambda match: f"_{ord(match[0]):x}_", stem)
    if not 1 <= len(record) <= _MAX_RECORD_NAME_LENGTH:
        raise EcgError(f"WFDB record name must be 1 to {_MAX_RECORD_NAME_LENGTH} characters, got {record!r}")
    paths = {".hea": path.with_name(f"{record}.hea"), ".dat": path.with_name(f"{record}.dat")}
    notes = export.recording.notes
    labels = {
        ".atr": len(export.beats) + len(export.episodes),
        wfdb_annotations.MARKERS_SUFFIX: len(notes),
        wfdb_annotations.P_WAVES_SUFFIX: len(export.p_waves),
    }
    for suffix, count in labels.items():
        # Overwrite an older record's annotation files, so that they are not read as this record's.
        if count or path.with_name(record + suffix).exists():
            paths[suffix] = path.with_name(record + suffix)
    with write_atomically(list(paths.values()), overwrite) as written:
        temporary_paths = dict(zip(paths, written, strict=True))
        header = [
            _format_record_line(record, export),
            *_write_samples(temporary_paths[".dat"], record, export),
            *_format_patient_comments(export),
        ]
        temporary_paths[".hea"].write_text("".join(f"{line}\n" for line in header), encoding="utf-8", newline="\n")
        if ".atr" in temporary_paths:
            wfdb_annotations.write(
                temporary_paths[".atr"], export.beats, export.episodes, export.rate_hz, export.p_waves
            )
        if p_wave_path := temporary_paths.get(wfdb_annotations.P_WAVES_SUFFIX):
            wfdb_annotations.write_p_waves(p_wave_path, export.p_waves, export.rate_hz)
        if wfdb_annotations.MARKERS_SUFFIX in temporary_paths:
            wfdb_annotations.write_markers(temporary_paths[wfdb_annotations.MARKERS_SUFFIX], notes, export.rate_hz)
    return list(paths.values())


def _format_record_line(record: str, export: ExportData) -> str:
    line = f"{record} {len(export.recording.leads)} {export.rate_hz:.12g} {export.sample_count}"
    if start := export.recording.started_at:
        line += f" {start.time().isoformat('milliseconds')} {start.day:02}/{start.month:02}/{start.year:04}"
    return line


def _write_samples(path: Path, record: str, export: ExportData) -> list[str]:
    """Return the header's line for each lead."""
    scales, _ = export.scan_signal()
    initial_values, checksums = None, np.zeros(len(scales), np.int64)
    with path.open("wb") as file:
        for block in export.iter_digital_blocks(scales, _MISSING_VALUE):
            file.write(block.tobytes())
            initial_values = initial_values or block[0].tolist()
            checksums += [column.sum(dtype=np.int64) for column in block.T]
    return [
        (
            f"{record}.dat 16 {scale.gain:g}({round(-scale.offset * scale.gain)})"
            f"/{'mV' if lead.calibrated else 'NU'} 16 0 {initial_value} "
            f"{checksum} 0 {' '.join(lead.name.split())}"
        )
        for lead, scale, initial_value, checksum in zip(
            export.recording.leads, scales, initial_values or [], checksums.astype(np.int16), strict=True
        )
    ]


def _format_patient_comments(export: ExportData) -> list[str]:
    subject = export.recording.subject
    if subject is None:
        return []
    fields = {
        "Record number": subject.record_number,
        "Name": subject.name,
        "Birth date": subject.birth_date,
        "Sex": subject.sex,
    }
    return [f"# {key}: {' '.join(str(value).split())}" for key, value in fields.items() if value]
