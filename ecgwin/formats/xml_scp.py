"""Resting ECG files, read with ecgdatakit: HL7 aECG, GE MUSE XML and SCP-ECG."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ecgdatakit import ECGDataKitError, FileParser
from ecgdatakit.exceptions import UnsupportedFormatError
from ecgdatakit.parsing.parsers.scp_ecg import SCPECGParser

from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Subject
from ecgwin.formats import xml_validation
from ecgwin.formats.contents import Channel, FileContents
from ecgwin.formats.device_measurements import parse_record_measurements
from ecgwin.formats.validation import capture_warnings, check_size, format_truncation_warning

MAX_XML_MB = 100
MAX_SCP_MB = 20

_SCP_SECTION_HEADER_BYTES = 16
_SCP_LEAD_BYTES = 9
_CORRUPTION_PATTERN = re.compile("truncat|checksum|crc", re.IGNORECASE)


def read_xml(path: Path) -> FileContents:
    check_size(path, MAX_XML_MB)
    is_complete = xml_validation.is_complete_document(path)
    if FileParser.detect_format(path) is None:
        raise EcgError("it is XML, but neither HL7 aECG nor GE MUSE")
    if is_complete:
        return _parse_file(path)
    # ecgdatakit reads only from a file, and a temporary file must not contain patient data.
    with TemporaryDirectory() as directory:
        repaired_path = Path(directory, "waveforms.xml")
        repaired_path.write_bytes(xml_validation.recover_waveforms(path))
        try:
            contents = _parse_file(repaired_path)
        except EcgError, ECGDataKitError:
            raise EcgError("it is cut short before its rhythm strip") from None
    actual_s = max(len(channel.samples) / (channel.rate_hz or 1) for channel in contents.channels)
    return replace(
        contents,
        warnings=[f"{format_truncation_warning(actual_s)}; leads may be missing, and its patient was not read"],
    )


def read_scp(path: Path) -> FileContents:
    check_size(path, MAX_SCP_MB)
    with path.open("rb") as file:
        declared_bytes, actual_bytes = int.from_bytes(file.read(6)[2:], "little"), path.stat().st_size
    if declared_bytes > actual_bytes:
        raise EcgError(f"it is cut short: it announces {declared_bytes:,} bytes, but has {actual_bytes:,}")
    try:
        return _parse_file(path, _ScpParser().parse)
    except UnsupportedFormatError:
        raise EcgError(
            "it uses bimodal compression or the long-term section of SCP-ECG 3, which are not read"
        ) from None


class _ScpParser(SCPECGParser):  # type: ignore[misc]
    """Also reads the leads that some devices number from sample 0, where the standard starts at 1."""

    def parse(self, file_path: Path) -> Any:
        return FileParser._auto_scale(super().parse(file_path), "mV")

    def _parse_section3(self, ctx: Any) -> None:
        data, section = bytearray(ctx.data), ctx.sections[3]
        first_lead = section.offset + _SCP_SECTION_HEADER_BYTES + 2
        for offset in range(first_lead, section.offset + section.length - 8, _SCP_LEAD_BYTES):
            if not any(data[offset : offset + 4]):
                data[offset] = 1
        ctx.data = bytes(data)
        super()._parse_section3(ctx)


def _parse_file(path: Path, parse: Callable[[Path], Any] = FileParser.parse) -> FileContents:
    with capture_warnings() as caught:
        record = parse(path)
    if not record.leads:
        raise EcgError("it holds no rhythm strip")
    channels = [
        Channel(lead.label, "" if lead.is_raw else lead.units, lead.sampling_rate, lead.samples)
        for lead in record.leads
    ]
    patient, started_at = record.patient, record.recording.date
    subject = Subject(
        patient.patient_id,
        f"{patient.first_name} {patient.last_name}",
        patient.birth_date and patient.birth_date.date(),
        patient.sex,
    )
    corruption_warnings = [
        text for warning in caught if _CORRUPTION_PATTERN.search(text := " ".join(str(warning.message).split()))
    ]
    return FileContents(
        channels,
        started_at and started_at.replace(tzinfo=None),
        subject,
        warnings=corruption_warnings[:3],
        device_measurements=parse_record_measurements(record),
    )
