"""A strip as a DICOM ECG waveform."""

from datetime import datetime
from pathlib import Path

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.valuerep import DSfloat

from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat
from ecgwin.core.recording import Lead, Subject
from ecgwin.formats.dicom import LEAD_CODES, UNKNOWN_DATE
from ecgwin.formats.writing.export_data import DigitalScale, ExportData

MAX_STRIP_S = 3600
_PADDING = -32768
_MIN_GENERAL_ECG_HZ = 200


def write(path: Path, export: ExportData) -> None:
    if (duration_s := export.sample_count / export.rate_hz) > MAX_STRIP_S:
        raise EcgError(
            f"DICOM strip duration must be at most {MAX_STRIP_S} s, got {duration_s:g}; export as EDF or WFDB"
        )
    dataset = Dataset()
    dataset.SpecificCharacterSet = "ISO_IR 192"
    is_general = export.rate_hz >= _MIN_GENERAL_ECG_HZ
    dataset.SOPClassUID = uid.GeneralECGWaveformStorage if is_general else uid.AmbulatoryECGWaveformStorage
    for keyword in ("SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID"):
        setattr(dataset, keyword, uid.generate_uid(prefix=None))  # Random, so it reveals no machine or time.
    for keyword in ("ReferringPhysicianName", "StudyID", "AccessionNumber", "Manufacturer"):
        setattr(dataset, keyword, "")
    dataset.Modality = "ECG"
    dataset.ManufacturerModelName = "ECGWin"
    dataset.SeriesNumber = dataset.InstanceNumber = 1
    dataset.AcquisitionContextSequence = []
    _add_patient(dataset, export.recording.subject or Subject())
    _add_times(dataset, export.recording.started_at)
    dataset.WaveformSequence = [_build_waveform(export)]
    if annotations := _build_annotations(export):
        dataset.WaveformAnnotationSequence = annotations
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.save_as(path, enforce_file_format=True)


def _add_patient(dataset: Dataset, subject: Subject) -> None:
    # ECGWin keeps a name in one piece, and which word is the family name cannot be guessed.
    dataset.PatientName = _sanitize_text(subject.name.replace("^", " ").replace("=", " "), 64)
    dataset.PatientID = _sanitize_text(subject.record_number, 64)
    dataset.PatientBirthDate = subject.birth_date.isoformat().replace("-", "") if subject.birth_date else ""
    sex = subject.sex[:1].upper()
    dataset.PatientSex = sex if sex in ("F", "M", "O") else ""


def _add_times(dataset: Dataset, started_at: datetime | None) -> None:
    """ContentDate is mandatory, so an unknown date is written as `UNKNOWN_DATE`."""
    day, _, time = f"{started_at or UNKNOWN_DATE:%Y%m%d %H%M%S.%f}".partition(" ")
    dataset.StudyDate, dataset.StudyTime = (day, time) if started_at else ("", "")
    dataset.ContentDate, dataset.ContentTime = day, time
    dataset.AcquisitionDateTime = day + time


def _build_waveform(export: ExportData) -> Dataset:
    leads = export.recording.leads
    scales, _ = export.scan_signal()
    waveform = Dataset()
    waveform.WaveformOriginality = "ORIGINAL"
    waveform.MultiplexGroupLabel = "RHYTHM"
    waveform.NumberOfWaveformChannels = len(leads)
    waveform.NumberOfWaveformSamples = export.sample_count
    waveform.SamplingFrequency = _format_decimal(export.rate_hz)
    waveform.ChannelDefinitionSequence = list(map(_build_channel, leads, scales, strict=True))
    waveform.WaveformBitsAllocated = 16
    waveform.WaveformSampleInterpretation = "SS"
    waveform.add_new("WaveformPaddingValue", "OW", np.array(_PADDING, "<i2").tobytes())
    waveform.add_new(
        "WaveformData", "OW", b"".join(block.tobytes() for block in export.iter_digital_blocks(scales, _PADDING))
    )
    return waveform


def _build_channel(lead: Lead, scale: DigitalScale) -> Dataset:
    channel = Dataset()
    code = {name.upper(): code for name, code in LEAD_CODES.items()}.get(lead.name.upper(), 0)
    channel.ChannelSourceSequence = [
        _build_code(f"2:{code}", "MDC", f"Lead {lead.name}" if code else "Unspecified lead")
    ]
    channel.ChannelLabel = _sanitize_text(lead.name, 16)
    unit = ("mV", "millivolt") if lead.calibrated else ("1", "no units")
    channel.ChannelSensitivityUnitsSequence = [_build_code(unit[0], "UCUM", unit[1])]
    channel.ChannelSensitivity = _format_decimal(1 / scale.gain)
    channel.ChannelSensitivityCorrectionFactor = 1
    channel.ChannelBaseline = _format_decimal(scale.offset)
    channel.ChannelSampleSkew = 0
    channel.WaveformBitsStored = 16
    return channel


def _build_annotations(export: ExportData) -> list[Dataset]:
    beats = export.beats
    entries = [
        (beat_time_s, f"Beat: {Beat(kind).label}") for beat_time_s, kind in zip(beats.time_s, beats.kind, strict=True)
    ]
    entries += [(episode.start_s, f"Rhythm: {episode.rhythm.label}") for episode in export.episodes]
    entries += [(note.time_s, _sanitize_text(note.text, 1024)) for note in export.recording.notes]
    annotations = []
    for time_s, text in sorted(entries):
        annotation = Dataset()
        annotation.ReferencedWaveformChannels = [1, 0]  # Every channel of the first group.
        annotation.TemporalRangeType = "POINT"
        annotation.ReferencedSamplePositions = min(round(time_s * export.rate_hz) + 1, export.sample_count)
        annotation.UnformattedTextValue = text
        annotations.append(annotation)
    return annotations


def _build_code(value: str, scheme: str, meaning: str) -> Dataset:
    code = Dataset()
    code.CodeValue, code.CodingSchemeDesignator, code.CodeMeaning = value, scheme, meaning
    return code


def _sanitize_text(text: str, max_bytes: int) -> str:
    """Truncate to `max_bytes`, and replace backslashes, which separate DICOM values."""
    return " ".join(text.replace("\\", "/").split()).encode(errors="replace")[:max_bytes].decode(errors="ignore")


def _format_decimal(value: float) -> DSfloat:
    return DSfloat(float(value), auto_format=True)
