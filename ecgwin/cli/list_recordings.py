"""`ecgwin list`: the stored recordings."""

import argparse
import json
from datetime import timedelta
from typing import TYPE_CHECKING

from ecgwin.cli.store_access import open_store
from ecgwin.cli.terminal import sanitize_text
from ecgwin.core.errors import EcgError

if TYPE_CHECKING:
    from ecgwin.storage.recording_info import RecordingInfo

_HEADINGS = ("ID", "PATIENT", "NUMBER", "STARTED", "LENGTH", "SOURCE", "STATUS", "FINDINGS")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a JSON list, with every field")
    parser.add_argument("--patient", metavar="ID", help="only the patient with this record number")


def run(arguments: argparse.Namespace) -> int:
    with open_store() as store:
        patient = arguments.patient and store.patients.find_by_record_number(arguments.patient)
        if arguments.patient and not patient:
            raise EcgError(f"no patient has the record number {arguments.patient}")
        recordings = store.recordings.list_recordings(patient.id if patient else None)
    recordings.sort(key=lambda info: info.id)
    if arguments.json:
        print(json.dumps([_serialize_recording(info) for info in recordings], indent=1))
    elif recordings:
        table = [_HEADINGS, *map(_format_row, recordings)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for cells in table:
            print("  ".join(map(str.ljust, cells, widths, strict=True)).rstrip())
    else:
        print("No recordings yet. Add some with `ecgwin import` or `ecgwin record`.")
    return 0


def _serialize_recording(info: RecordingInfo) -> dict[str, object]:
    return {
        "id": info.id,
        "patient_id": info.patient_id,
        "patient": info.patient,
        "record_number": info.record_number,
        "started_at": info.started_at and info.started_at.isoformat(),
        "stored_at": info.stored_at.isoformat(),
        "duration_s": info.duration_s,
        "source": info.source,
        "simulated": info.simulated,
        "leads": info.leads,
        "rate_hz": info.rate_hz,
        "state": info.state,
        "signed": info.signed,
        "status": info.status,
        "warnings": info.warnings,
        "findings": info.findings,
        "beat_count": info.beat_count,
        "mean_hr_bpm": info.mean_hr_bpm,
    }


def _format_row(info: RecordingInfo) -> tuple[str, ...]:
    findings = "not analyzed" if info.findings is None else ", ".join(info.findings)
    cells = (
        str(info.id),
        info.patient,
        info.record_number,
        f"{info.started_at:%Y-%m-%d %H:%M}" if info.started_at else "unknown",
        str(timedelta(seconds=round(info.duration_s))),
        info.source,
        "changed since signing" if info.status == "changed" else info.status.replace("_", " "),
        findings if info.state == "complete" else f"({info.state}) {findings}",
    )
    return tuple(map(sanitize_text, cells))
