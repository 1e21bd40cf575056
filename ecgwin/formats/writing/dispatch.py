"""Dispatches an export to the writer of its format."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.core.recording import Recording
from ecgwin.core.results import Beats, Episode, PWaves
from ecgwin.formats.anonymization import anonymize_recording
from ecgwin.formats.writing.atomic_write import write_atomically
from ecgwin.formats.writing.csv_table import write_beat_table
from ecgwin.formats.writing.export_data import ExportData

WRITE_FORMATS = {"csv": ".csv", "wfdb": ".hea", "edf": ".edf", "dicom": ".dcm"}
"""Each format's default suffix."""

_DICOM_STRIP_S = (0.0, 10.0)


def write(
    path: str | PathLike[str],
    recording: Recording,
    format: str,
    *,
    beats: Beats | None = None,
    episodes: Sequence[Episode] = (),
    p_waves: PWaves | None = None,
    strip_s: tuple[float, float] | None = None,
    anonymous: bool = False,
    overwrite: bool = False,
    progress: Progress = ignore_progress,
) -> list[Path]:
    """Write a recording, or the range `strip_s`, with its labels. Return the paths written.

    Only WFDB stores `p_waves`. `anonymous` keeps only the samples, the labels and the standard lead names.
    Raises `OutputExistsError` rather than replace a file, unless `overwrite` is set.
    """
    if format not in WRITE_FORMATS:
        raise EcgError(f"format must be one of {', '.join(WRITE_FORMATS)}, got {format!r}")
    if anonymous:
        recording = anonymize_recording(recording)
    strip_s = strip_s or (_DICOM_STRIP_S if format == "dicom" else None)
    export = ExportData.from_recording(
        recording,
        Beats.create_empty() if beats is None else beats,
        episodes,
        p_waves or PWaves.create_empty(),
        strip_s,
        progress,
    )
    path = Path(path).absolute()
    if format == "wfdb":
        from ecgwin.formats.writing import wfdb_record

        return wfdb_record.write(path, export, overwrite)
    with write_atomically([path], overwrite) as (temporary_path,):
        _import_writer(format)(temporary_path, export)
    return [path]


def write_beats(
    path: str | PathLike[str],
    beats: Beats,
    *,
    rate_hz: float,
    episodes: Sequence[Episode] = (),
    columns: Mapping[str, Sequence[str]] | None = None,
    overwrite: bool = False,
) -> None:
    """Write labeled beats: as CSV with any extra `columns` if `path` ends in .csv, else for WFDB."""
    path = Path(path).absolute()
    with write_atomically([path], overwrite) as (temporary_path,):
        if path.suffix.lower() == ".csv":
            write_beat_table(temporary_path, beats, columns)
        else:
            from ecgwin.formats import wfdb_annotations

            wfdb_annotations.write(temporary_path, beats, episodes, rate_hz)


def _import_writer(format: str) -> Callable[[Path, ExportData], None]:
    """Import the writer of a single-file format, and only that format's library."""
    if format == "edf":
        from ecgwin.formats.writing import edf

        return edf.write
    if format == "dicom":
        from ecgwin.formats.writing import dicom

        return dicom.write
    from ecgwin.formats.writing import csv_table

    return csv_table.write
