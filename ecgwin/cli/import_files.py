"""`ecgwin import`: store ECG files in patients' records."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ecgwin.cli.main import print_error
from ecgwin.cli.store_access import open_store
from ecgwin.cli.terminal import sanitize_text
from ecgwin.core.errors import EcgError

if TYPE_CHECKING:
    from ecgwin.services.importing import ImportedFile
    from ecgwin.storage.patients import Patient
    from ecgwin.storage.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="ECG files, or directories of them")
    parser.add_argument(
        "--patient",
        metavar="ID",
        help="the patient's record number; a new number adds a patient (default: whom each file names)",
    )
    parser.add_argument("--rate", type=float, metavar="HZ", help="the sampling rate, if a file gives none, or two")
    parser.add_argument(
        "--accept-other-patient", action="store_true", help="store a file under --patient even if it names someone else"
    )
    parser.add_argument("--analyze", action="store_true", help="analyze now, not when first opened")


def run(arguments: argparse.Namespace) -> int:
    from ecgwin import formats
    from ecgwin.services.importing import find_ecg_files, get_source_path, read_source
    from ecgwin.storage.recordings import DuplicateRecordingError

    options, failed_paths = formats.ReadOptions(arguments.rate, override_rate=False), []

    @contextmanager
    def report_errors(path: Path) -> Iterator[None]:
        try:
            yield
        except DuplicateRecordingError as duplicate:
            print(sanitize_text(f"{path}: {duplicate}"))
        except (EcgError, OSError) as error:
            print_error(sanitize_text(f"{path}: {error}"))
            failed_paths.append(path)

    with open_store() as store:
        if arguments.analyze:
            from ecgwin.cli.active_head import upgrade_active_head

            upgrade_active_head(store)
        for path in find_ecg_files(arguments.paths):
            with report_errors(path):
                for source in formats.open_sources(path):
                    with report_errors(source_path := get_source_path(path, source)):
                        outcome = _import_file(store, read_source(path, source, options), arguments)
                        print(sanitize_text(f"{source_path}: {outcome}"))
    return int(bool(failed_paths))


def _import_file(store: Store, imported_file: ImportedFile, arguments: argparse.Namespace) -> str:
    from ecgwin.services.importing import store_file

    recording_id = store_file(store, imported_file, _resolve_patient(store, imported_file, arguments))
    for warning in imported_file.recording.warnings:
        print_error(sanitize_text(f"{imported_file.path}: {warning}"))
    if arguments.analyze:
        from ecgwin.services.analysis import open_analyzed_session

        open_analyzed_session(store, recording_id)
    return f"stored as recording {recording_id}, under {store.recordings.get_info(recording_id).patient}"


def _resolve_patient(store: Store, imported_file: ImportedFile, arguments: argparse.Namespace) -> Patient | None:
    from ecgwin.services.importing import find_identity_conflicts, format_identity, match_patient
    from ecgwin.storage.patients import Patient, PatientKind

    if arguments.patient is None:
        return match_patient(store, imported_file)
    file_patient = imported_file.file_patient
    selected = store.patients.find_by_record_number(arguments.patient) or Patient(arguments.patient)
    if file_patient and find_identity_conflicts(file_patient, selected):
        if not arguments.accept_other_patient:
            raise EcgError(
                f"it names {format_identity(file_patient)}, not {format_identity(selected)};"
                " if it is theirs all the same, add --accept-other-patient"
            )
    elif file_patient and not selected.id:
        return replace(file_patient, record_number=arguments.patient, kind=PatientKind.PERSON)
    return selected
