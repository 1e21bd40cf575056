"""Reads a file with the reader of its format."""

import re
from collections import Counter
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Recording
from ecgwin.core.results import Beats, Episode
from ecgwin.formats.channel_selection import find_candidates
from ecgwin.formats.contents import FileContents, Parts, ReadOptions
from ecgwin.formats.detection import FileFormat, detect_format, find_wfdb_header, resolve_main_file
from ecgwin.formats.recording_builder import build_recording
from ecgwin.formats.validation import NoEcgError, check_timing, convert_decode_errors

_MIN_PART_SAMPLES = 100
"""A shorter table beside an ECG is a summary."""


@dataclass(frozen=True, eq=False)
class EcgSource:
    """One ECG of a file, parsed, from which recordings can be built under different options."""

    name: str
    """Unique in its file and safe in a file name, or empty if the file holds no other ECG."""
    contents: FileContents | EcgError

    def build_recording(self, options: ReadOptions) -> Recording:
        """Raise `AmbiguousFileError` if `options` must say more, and `EcgError` if the ECG is unreadable."""
        if options.rate_hz is not None:
            check_timing(options.rate_hz)
        if isinstance(self.contents, EcgError):
            raise self.contents
        with convert_decode_errors("its samples cannot be read"):
            return build_recording(self.contents, options)


def open_sources(path: str | PathLike[str]) -> list[EcgSource]:
    """Parse a file and return its ECGs, at least one. Archives, workbooks and wearables' exports may hold many."""
    with convert_decode_errors("it cannot be opened"):
        path = resolve_main_file(Path(path).absolute())
        file_format = detect_format(path)
    with convert_decode_errors(f"it is not readable as {file_format.value}"):
        parts = _read_parts(path, file_format)
        if len(parts) != 1:
            parts = _drop_parts_without_ecg(parts)
    if len(parts) == 1:
        if isinstance(parts[0][1], EcgError):
            raise parts[0][1]
        return [EcgSource("", parts[0][1])]
    sources, name_counts = [], Counter[str]()
    for raw_name, contents in parts:
        name = re.sub(r"[^\w-]+", "_", raw_name)[:60]
        name_counts[name.casefold()] += 1
        count = name_counts[name.casefold()]
        sources.append(EcgSource(name if count == 1 else f"{name}({count})", contents))
    return sources


def read_all(path: str | PathLike[str], rate_hz: float | None = None) -> list[Recording]:
    """Read every ECG of a file. An archive, a workbook or a wearable's export may hold several.

    Parameters
    ----------
    path : str or path-like
        The file.
    rate_hz : float, optional
        Sampling rate in Hz, in place of the file's.

    Returns
    -------
    list of Recording
        At least one recording, in the file's order.

    Raises
    ------
    EcgError
        If any of the ECGs cannot be read.
    """
    return [source.build_recording(ReadOptions(rate_hz)) for source in open_sources(path)]


def read(
    path: str | PathLike[str], rate_hz: float | None = None, *, every_channel: bool = False, override_rate: bool = True
) -> Recording:
    """Read the ECG leads of a file in any supported format. Long files are loaded lazily.

    Parameters
    ----------
    path : str or path-like
        The file. A WFDB record may be named by its stem or by any of its files.
    rate_hz : float, optional
        Sampling rate in Hz.
    every_channel : bool, default False
        Keep all unnamed electrodes of a body-surface map.
    override_rate : bool, default True
        Whether `rate_hz` overrides the file's rate. If False, it applies only to a file without one.

    Returns
    -------
    Recording
        The leads, primary lead first, in mV where the unit is known.

    Raises
    ------
    EcgError
        If the file cannot be read, or holds several ECGs (see `read_all`). The message does not repeat the
        file's name. The subclass `RateRequiredError` means that the file gives no sampling rate, or two.
    """
    source, *others = open_sources(path)
    if others:
        raise EcgError(f"it holds {len(others) + 1:,} ECGs, where one is expected; import it, or open one of them")
    return source.build_recording(ReadOptions(rate_hz, override_rate, every_channel=every_channel))


def find_annotation_file(path: str | PathLike[str], annotator: str = "atr") -> Path | None:
    """Return the path of a WFDB record's annotation file, or None if there is none."""
    header = find_wfdb_header(Path(path).absolute())
    annotation_path = header and header.with_suffix(f".{annotator}")
    return annotation_path if annotation_path and annotation_path.is_file() else None


def read_annotations(path: str | PathLike[str], annotator: str = "atr") -> tuple[Beats, tuple[Episode, ...]]:
    """Read the reference labels of a WFDB record, named by any of its files. Episodes cover the record."""
    annotation_path = find_annotation_file(path, annotator)
    if annotation_path is None:
        raise EcgError(f"it has no .{annotator} annotation file")
    from ecgwin.formats import wfdb_annotations

    with convert_decode_errors("its annotations cannot be read"):
        return wfdb_annotations.read(annotation_path)


def read_labels(path: str | PathLike[str]) -> tuple[FloatArray, IntArray]:
    """Read a table with the columns `time_s` and `beat`. Return the times, in order, and `Beat` codes."""
    from ecgwin.formats.text import labels

    with convert_decode_errors("it cannot be read"):
        return labels.read(Path(path))


def _read_parts(path: Path, file_format: FileFormat) -> Parts:
    """Call the reader of `file_format`, importing only that format's library."""
    match file_format:
        case FileFormat.EDF:
            from ecgwin.formats import edf

            return [("", edf.read(path))]
        case FileFormat.ISHNE:
            from ecgwin.formats import ishne

            return [("", ishne.read(path))]
        case FileFormat.DICOM:
            from ecgwin.formats import dicom

            return [("", dicom.read(path))]
        case FileFormat.WAV:
            from ecgwin.formats import wav

            return [("", wav.read(path))]
        case FileFormat.SCP | FileFormat.XML:
            from ecgwin.formats import xml_scp

            return [("", xml_scp.read_scp(path) if file_format is FileFormat.SCP else xml_scp.read_xml(path))]
        case FileFormat.WFDB:
            from ecgwin.formats import wfdb_record

            return [("", wfdb_record.read(path))]
        case FileFormat.ACQ:
            from ecgwin.formats import acq

            return [("", acq.read(path))]
        case FileFormat.MATLAB | FileFormat.HDF5:
            from ecgwin.formats import matlab

            return matlab.read(path) if file_format is FileFormat.MATLAB else matlab.read_hdf5(path)
        case FileFormat.NUMPY:
            from ecgwin.formats import numpy_arrays

            return numpy_arrays.read_npy(path)
        case FileFormat.ZIP | FileFormat.GZIP | FileFormat.XLS:
            from ecgwin.formats import archive

            readers = {FileFormat.ZIP: archive.read_zip, FileFormat.GZIP: archive.read_gzip}
            return readers.get(file_format, archive.read_workbook)(path)
        case FileFormat.TEXT:
            from ecgwin.formats.text import cells, signals

            with cells.open_text(path) as stream:
                return signals.read_stream(stream)


def _drop_parts_without_ecg(parts: Parts) -> Parts:
    """Drop the sheets and members that hold notes or other signals. If all do, raise an error that says so."""
    kept, causes = [], []
    for name, contents in parts:
        try:
            if isinstance(contents, NoEcgError):
                raise contents
            if isinstance(contents, FileContents):
                sample_count = max(len(channel.samples) for channel in find_candidates(contents.channels))
                if sample_count < _MIN_PART_SAMPLES:
                    raise NoEcgError(f"it has only {sample_count} rows")
            kept.append((name, contents))
        except NoEcgError as error:
            causes.append(f"; in {name[:40]!r}, {error}")
    if not kept:
        raise NoEcgError(f"it holds no ECG{''.join(causes[:3])}")
    return kept
