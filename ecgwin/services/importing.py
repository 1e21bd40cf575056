"""Imports ECG files and matches them to patients."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

from ecgwin import formats
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.core.recording import Recording, Subject
from ecgwin.core.results import Beats, Episode
from ecgwin.storage.name_matching import is_same_name, normalize_words
from ecgwin.storage.patients import MAX_LENGTHS, SIMULATED_NAME, Patient, PatientKind
from ecgwin.storage.store import Store

_SEXES = {"f": "female", "m": "male"}
_WFDB_DATA_SUFFIXES = (".dat", ".atr", ".mat")


@dataclass(frozen=True, eq=False)
class ImportedFile:
    """A file that has been read, and is not stored yet."""

    path: Path
    recording: Recording
    reference: tuple[Beats, tuple[Episode, ...]] | None

    @property
    def simulated(self) -> bool:
        """Whether it is an export of the simulator's signal."""
        name = (self.recording.subject or Subject()).name
        return name == SIMULATED_NAME or SIMULATED_NAME in self.recording.lead().name

    @property
    def file_patient(self) -> Patient | None:
        """The patient identified in the file, as an unsaved `Patient`."""
        subject = self.recording.subject or Subject()
        name = subject.name.strip()[: MAX_LENGTHS["name"]]
        record_number = subject.record_number.strip()[: MAX_LENGTHS["record_number"]]
        birth_date = subject.birth_date if subject.birth_date and subject.birth_date <= date.today() else None
        sex = _SEXES.get(subject.sex[:1].lower(), "")
        if self.simulated or not (name or record_number or birth_date):
            return None
        return Patient(
            record_number,
            name,
            birth_date,
            sex,
            kind=PatientKind.PERSON if name or record_number else PatientKind.UNIDENTIFIED,
        )


def find_ecg_files(paths: Iterable[Path]) -> list[Path]:
    """Return the files to import, expanding directories and listing each WFDB record once."""
    files: list[Path] = []
    for path in paths:
        children = sorted(path.iterdir()) if path.is_dir() else []
        ecg_paths = [child for child in children if any(map(Path(child.name.lower()).match, formats.OPEN_PATTERNS))]
        files += ecg_paths or [path]
    headers = {path.with_suffix("") for path in files if path.suffix.lower() == ".hea"}
    return [
        path
        for path in dict.fromkeys(files)
        if not (path.suffix.lower() in _WFDB_DATA_SUFFIXES and path.with_suffix("") in headers)
    ]


def get_source_path(path: Path, source: formats.EcgSource) -> Path:
    """Return the path that names an ECG to the user: its file's, with the ECG's name if the file holds several."""
    return path.with_name(f"{path.name} ({source.name})") if source.name else path


def read_source(path: Path, source: formats.EcgSource, options: formats.ReadOptions) -> ImportedFile:
    """Read one of the ECGs that `formats.open_sources` found in `path`."""
    recording = source.build_recording(options)
    reference = None
    if formats.find_annotation_file(path):
        try:
            beats, episodes = formats.read_annotations(path)
            reference = beats, tuple(episodes)
        except EcgError as error:
            warning = f"Its annotations were left out: {error}"
            recording = replace(recording, warnings=(*recording.warnings, warning))
    return ImportedFile(get_source_path(path, source), recording, reference)


def find_identity_conflicts(file_patient: Patient | None, selected: Patient) -> list[str]:
    """Return the identity fields that differ between a file and a patient. Empty fields match anything."""
    if file_patient is None:
        return []
    matches_by_field = {
        "name": not (file_patient.name and selected.name) or is_same_name(file_patient.name, selected.name),
        "record number": _is_compatible(
            normalize_words(file_patient.record_number), normalize_words(selected.record_number)
        ),
        "birth date": _is_compatible(file_patient.birth_date, selected.birth_date),
        "sex": _is_compatible(file_patient.sex, selected.sex),
    }
    return [field for field, is_match in matches_by_field.items() if not is_match]


def match_patient(store: Store, imported_file: ImportedFile) -> Patient | None:
    """Return the stored patient that a file identifies unambiguously, or else a new one (id 0).

    Two fields must match, since neither a name nor a device's record number is unique.
    """
    file_patient = imported_file.file_patient
    if file_patient is None:
        return None
    number_match = store.patients.find_by_record_number(file_patient.record_number)
    name_matches = (
        store.patients.search_patients(f"{file_patient.name} {file_patient.birth_date}")
        if file_patient.name and file_patient.birth_date
        else []
    )
    matches = [
        candidate
        for candidate in ([number_match] if number_match else name_matches)
        if _is_same_patient(file_patient, candidate)
    ]
    if len(matches) == 1:
        return matches[0]
    if number_match:
        note = f"The file gave the record number {file_patient.record_number}, which another patient has."
        return replace(
            file_patient,
            record_number="",
            notes=note,
            kind=file_patient.kind if file_patient.name else PatientKind.UNIDENTIFIED,
        )
    return file_patient


def store_file(
    store: Store, imported_file: ImportedFile, patient: Patient | None, progress: Progress = ignore_progress
) -> int:
    """Store a file under a stored patient, a new one (id 0), or with None an unidentified one."""
    recording_id = store.recordings.add_recording(
        imported_file.recording,
        patient and (patient.id or partial(_resolve_new_patient, store, patient)),
        source=imported_file.path.name.encode(errors="replace").decode(),
        simulated=imported_file.simulated,
        progress=progress,
    )
    if imported_file.reference:
        store.results.save_reference(recording_id, *imported_file.reference)
    return recording_id


def format_identity(patient: Patient) -> str:
    """Return a patient's identity in one line."""
    record_number = patient.record_number and f"no. {patient.record_number}"
    birth_date = f"born {patient.birth_date}" if patient.birth_date else ""
    return ", ".join(filter(None, (patient.name, record_number, birth_date, patient.sex))) or patient.label


def _resolve_new_patient(store: Store, patient: Patient) -> int | Patient:
    """Return the id of `patient` if a concurrent import has added them meanwhile, else `patient`."""
    holder = store.patients.find_by_record_number(patient.record_number)
    return holder.id if holder and not find_identity_conflicts(patient, holder) else patient


def _is_compatible(first: object, second: object) -> bool:
    return not first or not second or first == second


def _is_same_patient(file_patient: Patient, stored: Patient) -> bool:
    is_set_in_both = [
        bool(file_patient.record_number and stored.record_number),
        bool(file_patient.name and stored.name),
        bool(file_patient.birth_date and stored.birth_date),
    ]
    has_only_number = not (file_patient.name or file_patient.birth_date or stored.name or stored.birth_date)
    return not find_identity_conflicts(file_patient, stored) and (sum(is_set_in_both) >= 2 or has_only_number)
