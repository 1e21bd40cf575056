"""EDF+ writer.

Data records are streamed, since edfio's writer holds two copies of the recording in memory.
"""

import re
import unicodedata
from collections import defaultdict
from datetime import date, datetime
from pathlib import Path

import edfio
import numpy as np

from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat
from ecgwin.core.recording import BLOCK_SAMPLES, Lead, Note, Subject
from ecgwin.formats.channel_names import is_ecg_name
from ecgwin.formats.edf import BEAT_PREFIX, END_NOTE, EQUIPMENT, GAP_NOTE, RHYTHM_PREFIX
from ecgwin.formats.writing.export_data import DIGITAL_LIMIT, DigitalScale, ExportData

_TRANSLITERATION = str.maketrans({"ı": "i", "ß": "ss", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "đ": "d", "Đ": "D"})
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f]+")
_TIMESTAMP_BYTES = 20
_MAX_NOTE_CHARACTERS = 500
_ANNOTATION_LIST_BYTES = 120
"""Annotation bytes per data record, unless one annotation is longer. The rest move to later records."""


def write(path: Path, export: ExportData) -> None:
    samples_per_record, record_s = _choose_record_size(export.rate_hz)
    record_count = -(-export.sample_count // samples_per_record)
    scales, gaps = export.scan_signal()
    started_at = export.recording.started_at
    if started_at and not 1985 <= started_at.year <= 2084:  # The range of EDF's two-digit year.
        started_at = None
    offset_s = started_at.microsecond / 1e6 if started_at else 0
    lists = _encode_annotation_lists(
        _collect_notes(export, gaps, record_count * samples_per_record), record_count, record_s, offset_s
    )
    text_bytes = (_TIMESTAMP_BYTES + max(map(len, lists.values()), default=0) + 1) // 2 * 2
    with path.open("wb") as file:
        file.write(_encode_header(export, started_at, scales, record_count, record_s, samples_per_record, text_bytes))
        written_count = 0
        for block in export.iter_digital_blocks(
            scales, -DIGITAL_LIMIT, max(BLOCK_SAMPLES // samples_per_record, 1) * samples_per_record
        ):
            block = np.pad(block, ((0, -len(block) % samples_per_record), (0, 0)), constant_values=-DIGITAL_LIMIT)
            count = len(block) // samples_per_record
            samples = np.ascontiguousarray(block.reshape(count, samples_per_record, -1).transpose(0, 2, 1))
            texts = [
                f"+{_format_decimal(offset_s + index * record_s)}\x14\x14\0".encode() + lists.get(index, b"")
                for index in range(written_count, written_count + count)
            ]
            parts = (samples, np.array(texts, f"S{text_bytes}"))
            file.write(np.hstack([part.view(np.uint8).reshape(count, -1) for part in parts]).tobytes())
            written_count += count


def _choose_record_size(rate_hz: float) -> tuple[int, float]:
    """Return the sample count and duration (about 1 s, in 8 characters) that best represent `rate_hz`."""
    counts = np.arange(int(rate_hz / 2), int(2 * rate_hz) + 1)
    lengths_s = np.round(counts / rate_hz, 6)
    errors = np.round(np.abs(counts / lengths_s / rate_hz - 1), 13)
    best = np.lexsort((np.abs(lengths_s - 1), errors))[0]
    return int(counts[best]), float(lengths_s[best])


def _collect_notes(export: ExportData, gaps: list[tuple[int, int]], padded_count: int) -> list[Note]:
    rate_hz, beats = export.rate_hz, export.beats
    beat_texts = [BEAT_PREFIX + beat.label for beat in Beat]
    notes = [
        *export.recording.notes,
        *(
            Note(beat_time_s, beat_texts[kind])
            for beat_time_s, kind in zip(beats.time_s.tolist(), beats.kind.tolist(), strict=True)
        ),
        *(
            Note(episode.start_s, RHYTHM_PREFIX + episode.rhythm.label, episode.duration_s)
            for episode in export.episodes
        ),
        *(Note(first / rate_hz, GAP_NOTE, (stop - first) / rate_hz) for first, stop in gaps),
    ]
    notes.sort(key=lambda note: note.time_s)
    return [*notes, Note(export.sample_count / rate_hz, END_NOTE)] if padded_count > export.sample_count else notes


def _encode_annotation_lists(
    notes: list[Note], record_count: int, record_s: float, offset_s: float
) -> dict[int, bytes]:
    lists: defaultdict[int, bytes] = defaultdict(bytes)
    record = 0
    for note in notes:
        duration = f"\x15{_format_decimal(note.duration_s)}" if note.duration_s > 0 else ""
        text = _CONTROL_CHARACTERS.sub(" ", note.text[:_MAX_NOTE_CHARACTERS])
        entry = f"+{_format_decimal(offset_s + note.time_s)}{duration}\x14{text}\x14\0".encode(errors="replace")
        record = max(record, int(note.time_s / record_s))
        if lists[record] and len(lists[record]) + len(entry) > _ANNOTATION_LIST_BYTES:
            record += 1
        lists[min(record, record_count - 1)] += entry
    return lists


def _encode_header(
    export: ExportData,
    started_at: datetime | None,
    scales: list[DigitalScale],
    record_count: int,
    record_s: float,
    samples_per_record: int,
    text_bytes: int,
) -> bytes:
    signals = [
        _build_signal_fields(lead, scale, samples_per_record)
        for lead, scale in zip(export.recording.leads, scales, strict=True)
    ]
    signals.append(("EDF Annotations", "", "", "-1", "1", -32768, 32767, "", text_bytes // 2, ""))
    recording = edfio.Recording(startdate=started_at and started_at.date(), equipment_code=EQUIPMENT)
    fields: list[tuple[object, int]] = [
        (0, 8),
        (_format_patient_field(export.recording.subject or Subject()), 80),
        (" ".join(recording.get_subfield(index) for index in range(5)), 80),
        (f"{started_at or date(1985, 1, 1):%d.%m.%y%H.%M.%S}", 16),
        (256 * (len(signals) + 1), 8),
        ("EDF+C", 44),
        (record_count, 8),
        (_format_decimal(record_s), 8),
        (len(signals), 4),
    ]
    for values, width in zip(zip(*signals, strict=True), (16, 80, 8, 8, 8, 8, 8, 80, 8, 32), strict=True):
        fields += [(value, width) for value in values]
    for value, width in fields:
        if len(str(value)) > width:
            raise EcgError(f"EDF header value must fit {width} characters, got {value}; export as WFDB or CSV")
    return "".join(str(value).ljust(width) for value, width in fields).encode("ascii")


def _build_signal_fields(lead: Lead, scale: DigitalScale, samples_per_record: int) -> tuple[object, ...]:
    label = _to_ascii(lead.name if is_ecg_name(lead.name) else f"ECG {lead.name}")[:16]
    low, high = (_format_decimal(scale.offset + sign * DIGITAL_LIMIT / scale.gain) for sign in (-1, 1))
    unit = "mV" if lead.calibrated else ""
    return label, "", unit, low, high, -DIGITAL_LIMIT, DIGITAL_LIMIT, "", samples_per_record, ""


def _format_patient_field(subject: Subject) -> str:
    code, name = ("_".join(_to_ascii(text).split()) or "X" for text in (subject.record_number, subject.name))
    sex = subject.sex[:1].upper()
    patient = edfio.Patient(sex="F" if sex == "F" else "M" if sex == "M" else "X", birthdate=subject.birth_date)
    return f"{code[:40]} {patient.sex} {patient.get_subfield(2)} {name}"[:80]


def _to_ascii(text: str) -> str:
    """Convert to ASCII for the header: accents and non-Latin characters are removed."""
    decomposed = unicodedata.normalize("NFKD", text.translate(_TRANSLITERATION))
    return "".join(character for character in decomposed if " " <= character <= "~")


def _format_decimal(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")
