"""EDF, EDF+ and BDF.

edfio reads the header. The records are read here, because edfio closes the gaps of a discontinuous file
and loads a BDF file whole.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import accumulate, islice, pairwise
from pathlib import Path

import edfio
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Note, Samples, Subject
from ecgwin.formats.contents import Channel, FileContents
from ecgwin.formats.lazy_samples import FrameReader, LazySamples, insert_gaps
from ecgwin.formats.validation import MAX_CHANNELS, MAX_DAYS, MAX_NOTES, capture_warnings, format_truncation_warning

EQUIPMENT = "ECGWin"
"""In files with this equipment code, the digital minimum marks a missing sample."""
END_NOTE = "Recording ends"
GAP_NOTE = "Missing signal"
BEAT_PREFIX = "Beat: "
RHYTHM_PREFIX = "Rhythm: "

_ANNOTATION_LABEL = "(annotations)"
_ANNOTATION_LIST = re.compile(rb"([+-][\d.]{1,30})(?:\x15([\d.]{1,30}))?\x14{1,2}([^\0\x14][^\0]*)")
_HEADER_COUNTS_PATTERN = re.compile(rb"[ \d+-]{8}[ \d.,eE+-]{8}[ \d+]{4}")
_MAX_RECORD_BYTES = 1 << 28


def read(path: Path) -> FileContents:
    header, declared_count, is_bdf = _read_header(path)
    bytes_per_sample = 3 if is_bdf else 2
    sample_counts = [signal.samples_per_data_record for signal in header.signals]
    if min(sample_counts) < 0:
        raise EcgError(f"EDF samples per data record must not be negative, got {min(sample_counts)}")
    record_bytes = sum(sample_counts) * bytes_per_sample
    if not 0 < record_bytes <= _MAX_RECORD_BYTES:
        raise EcgError(f"EDF data record size must be 1 to {_MAX_RECORD_BYTES:,} bytes, got {record_bytes:,}")
    frames = FrameReader(path, 256 * (len(sample_counts) + 1), record_bytes)
    record_count = frames.count_frames()
    if not record_count:
        raise EcgError("it holds no samples")
    spans = [
        slice(a * bytes_per_sample, b * bytes_per_sample) for a, b in pairwise(accumulate(sample_counts, initial=0))
    ]
    layout = list(zip(header.signals, spans, strict=True))
    text_spans = [span for signal, span in layout if signal.label == _ANNOTATION_LABEL and span.stop > span.start]
    record_s = header.data_record_duration
    onsets_s: FloatArray = np.zeros(1)
    if text_spans:
        onsets_s = _read_record_onsets(frames, record_count if header.reserved[3:5] == "+D" else 1, text_spans[0])
    is_ecgwin_file = EQUIPMENT in header.local_recording_identification.split()
    all_notes = (
        note for span in text_spans for note in _iter_notes(frames, record_count, span, onsets_s[0], is_ecgwin_file)
    )
    skipped_prefixes = (BEAT_PREFIX, RHYTHM_PREFIX, GAP_NOTE) if is_ecgwin_file else ()
    notes = list(islice((note for note in all_notes if not note.text.startswith(skipped_prefixes)), MAX_NOTES))
    end_s = notes.pop().time_s if is_ecgwin_file and notes and notes[-1].text == END_NOTE else None
    channels = []
    for signal, span in layout:
        if signal.label != _ANNOTATION_LABEL and signal.samples_per_data_record:
            count = record_count * signal.samples_per_data_record
            if end_s is not None:
                count = min(count, max(round(end_s * signal.sampling_frequency), 0))
            samples, unit = _make_lazy_samples(frames, signal, span, count, is_ecgwin_file)
            samples = _insert_record_gaps(samples, onsets_s, record_s, signal.samples_per_data_record)
            channels.append(Channel(signal.label, unit, signal.sampling_frequency, samples))
    if not channels:
        raise EcgError("it holds annotations only, and no signal")
    warnings = []
    if record_count < declared_count:
        warnings.append(format_truncation_warning(record_count * record_s, declared_count * record_s))
    elif record_count > declared_count > 0:
        warnings.append(
            f"its header announces {declared_count:,} data records, but it holds {record_count:,}; all are read"
        )
    return FileContents(channels, _parse_start_time(header, onsets_s[0]), _parse_subject(header), notes, warnings)


def _read_header(path: Path) -> tuple[edfio.Edf, int, bool]:
    """Return the header (annotation channels relabeled), the declared record count and whether it is BDF."""
    with path.open("rb") as file:
        fixed_header = file.read(256).replace(b"\0", b" ")
        if not _HEADER_COUNTS_PATTERN.fullmatch(fixed_header[236:]):
            counts = fixed_header[236:].decode("latin-1")
            raise EcgError(f"EDF record count, record duration and signal count must be numbers, got {counts!r}")
        signal_count = int(fixed_header[252:256])
        if not 0 < signal_count <= MAX_CHANNELS:
            raise EcgError(f"EDF signal count must be 1 to {MAX_CHANNELS:,}, got {signal_count}")
        signals = file.read(256 * signal_count).replace(b"\0", b" ")
    if len(signals) < 256 * signal_count:
        raise EcgError(f"it is cut short within its header, which needs {256 * (signal_count + 1):,} bytes")
    record_s = fixed_header[244:252].replace(b",", b".")
    if not float(record_s) > 0:
        raise EcgError("it holds annotations only, and no signal")
    signals = re.sub(rb"[EB]DF Annotations", _ANNOTATION_LABEL.encode().ljust(15), signals)
    signals = re.sub(rb"(?<=\d),(?=\d)", b".", signals)
    with capture_warnings():
        header = edfio.read_edf(fixed_header[:244] + record_s + fixed_header[252:] + signals, header_encoding="latin-1")
    return header, int(fixed_header[236:244].strip() or -1), fixed_header[0] == 0xFF


def _make_lazy_samples(
    frames: FrameReader, signal: edfio.EdfSignal, span: slice, count: int, marks_missing: bool
) -> tuple[Samples, str]:
    samples_per_record = signal.samples_per_data_record
    gain, offset, unit = 1.0, 0.0, ""
    with suppress(ValueError, ZeroDivisionError):
        (physical_min, physical_max), (digital_min, digital_max) = signal.physical_range, signal.digital_range
        if physical_max != physical_min:
            gain = (physical_max - physical_min) / (digital_max - digital_min)
            # "Â" is what a UTF-8 micro sign leaves in Latin-1.
            offset, unit = physical_min / gain - digital_min, signal.physical_dimension.removeprefix("Â")

    def read_samples(start: int, stop: int) -> FloatArray:
        first, skip_count = divmod(start, samples_per_record)
        raw = frames.read(first, -(-stop // samples_per_record), span)
        if raw.shape[1] == 2 * samples_per_record:
            digital = raw.view("<i2").ravel()
        else:
            digital = np.pad(raw.reshape(-1, 3), ((0, 0), (1, 0))).view("<i4").ravel() >> 8
        digital = digital[skip_count : skip_count + stop - start]
        values: FloatArray = (digital + offset) * gain
        if marks_missing:
            values[digital == signal.digital_min] = np.nan
        return values

    return LazySamples(count, read_samples), unit


def _read_record_onsets(frames: FrameReader, count: int, span: slice) -> FloatArray:
    """Return each data record's start time in seconds, from its first annotation."""
    onset_bytes = slice(span.start, min(span.stop, span.start + 32))
    timestamps = frames.read(0, count, onset_bytes).view(f"S{onset_bytes.stop - onset_bytes.start}").ravel()
    try:
        onsets_s: FloatArray = np.strings.partition(np.strings.partition(timestamps, b"\x14")[0], b"\x15")[0].astype(
            float
        )
    except ValueError:
        if count > 1:
            raise EcgError("it is discontinuous, yet a record does not say when it starts") from None
        return np.zeros(1)
    if not (days := np.ptp(onsets_s) / 86_400) <= MAX_DAYS:
        raise EcgError(f"its data records span {days:,.0f} days; the limit is {MAX_DAYS}")
    return onsets_s


def _insert_record_gaps(samples: Samples, onsets_s: FloatArray, record_s: float, samples_per_record: int) -> Samples:
    if len(earlier := np.flatnonzero(np.diff(onsets_s) < 0) + 1):
        index = earlier[0]
        raise EcgError(f"data record {index + 1} starts at {onsets_s[index]:g} s, before the previous record")
    records = np.arange(len(onsets_s))
    delay_samples = np.round(((onsets_s - onsets_s[0]) / record_s - records) * samples_per_record).astype(np.int64)
    delay_samples = np.maximum.accumulate(delay_samples)
    # A step of one sample is the rounding of a time stamp.
    runs = np.flatnonzero(np.diff(delay_samples, prepend=-2) > 1)
    return insert_gaps(samples, runs * samples_per_record, runs * samples_per_record + delay_samples[runs])


def _iter_notes(
    frames: FrameReader, count: int, span: slice, first_onset_s: float, is_ecgwin_file: bool
) -> Iterator[Note]:
    for block in frames.iter_blocks(0, count, span):
        padded = np.pad(block, ((0, 0), (0, len(BEAT_PREFIX))))
        # Most records hold only a time stamp or beats, so find those with a text before parsing any.
        starts = np.flatnonzero((padded.ravel()[1:] > 0x15) & (padded.ravel()[:-1] == 0x14)) + 1
        if is_ecgwin_file:
            prefixes = sliding_window_view(padded.ravel(), len(BEAT_PREFIX))[starts]
            starts = starts[prefixes.view(f"S{len(BEAT_PREFIX)}").ravel() != BEAT_PREFIX.encode()]
        annotated = padded[np.unique(starts // padded.shape[1])]
        for onset, duration, texts in _ANNOTATION_LIST.findall(annotated.tobytes()):
            with suppress(ValueError):
                for text in filter(None, texts.decode(errors="replace").split("\x14")):
                    yield Note(float(onset) - float(first_onset_s), text, float(duration or 0))


def _parse_start_time(header: edfio.Edf, first_onset_s: float) -> datetime | None:
    with suppress(ValueError, OverflowError), capture_warnings():
        started_at = header.startdatetime
        # The specification's placeholder for an unknown date.
        if (started_at.year, started_at.month, started_at.day) != (1985, 1, 1):
            return started_at + timedelta(seconds=first_onset_s)
    return None


def _parse_subject(header: edfio.Edf) -> Subject:
    fields = header.local_patient_identification.split()
    if len(fields) < 4 or fields[1] not in ("F", "M", "X"):
        return Subject(name=header.local_patient_identification)
    patient, birth_date = header.patient, None
    with suppress(ValueError):
        birth_date = patient.birthdate
    return Subject(patient.code.replace("_", " "), patient.name.replace("_", " "), birth_date, patient.sex)
