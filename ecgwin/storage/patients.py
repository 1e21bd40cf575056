"""Patient records and their repository."""

import json
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from typing import Any

from ecgwin.analysis.alarms.limits import DEFAULT_LIMITS, AlarmLimits
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Subject
from ecgwin.storage.audit import AuditLog
from ecgwin.storage.database import Database, get_timestamp
from ecgwin.storage.name_matching import normalize_words
from ecgwin.storage.serializers import deserialize_alarm_limits, serialize_alarm_limits

SIMULATED_NAME = "SIMULATED"
SEXES = ("", "female", "male", "other")
MAX_LENGTHS = {"record_number": 100, "name": 300, "medication": 100_000, "notes": 1_000_000}
MAX_SEARCH_WORDS = 20

_DETAIL_COLUMNS = ("record_number", "name", "birth_date", "sex", "pacemaker", "medication", "notes")
_SELECT_SQL = f"SELECT {', '.join(_DETAIL_COLUMNS)}, kind, id FROM patients"
_ACTIVE_CONDITION = "deleted_at IS NULL AND merged_into IS NULL"


class PatientKind(StrEnum):
    PERSON = "person"
    UNIDENTIFIED = "unidentified"
    SIMULATED = "simulated"


@dataclass(frozen=True)
class Patient:
    record_number: str = ""
    name: str = ""
    birth_date: date | None = None
    sex: str = ""
    pacemaker: bool = False
    medication: str = ""
    notes: str = ""
    kind: PatientKind = PatientKind.PERSON
    id: int = 0

    @property
    def label(self) -> str:
        """The display name."""
        return self.name or self.record_number or f"Unidentified patient {self.id}"

    @property
    def subject(self) -> Subject:
        return Subject(self.record_number, self.name, self.birth_date, self.sex)

    def compute_age(self, on_date: date) -> int | None:
        birth_date = self.birth_date
        return (
            None
            if birth_date is None
            else on_date.year - birth_date.year - ((on_date.month, on_date.day) < (birth_date.month, birth_date.day))
        )


class PatientRepository:
    def __init__(self, db: Database, audit: AuditLog) -> None:
        self._db = db
        self._audit = audit

    def add_patient(self, patient: Patient) -> Patient:
        with self._db.begin_transaction() as connection:
            patient = self._validate_patient(replace(patient, id=0))
            new_id = connection.execute(
                f"""INSERT INTO patients ({", ".join(_DETAIL_COLUMNS)}, kind, search_text, created_at)
                    VALUES (?, ?, ?, ?, ?, ?, ?, ?, '', ?)""",
                # With the id, `created_at` identifies the patient in safety copies.
                (*_serialize_patient(patient), get_timestamp("microseconds")),
            ).lastrowid
            patient = replace(patient, id=new_id)
            self._write_patient(patient)
            self._audit.add_entry("added patient", patient_id=new_id)
        return patient

    def update_patient(self, patient: Patient) -> None:
        """Save edited details. An unidentified patient who gets a name or a number is identified."""
        with self._db.begin_transaction():
            before = self.get_patient(patient.id)
            if before.kind == PatientKind.SIMULATED:
                raise EcgError("the simulated patient cannot be edited")
            is_identified = bool(patient.name.strip() or patient.record_number.strip())
            patient = self._validate_patient(
                replace(patient, kind=PatientKind.PERSON if is_identified else before.kind)
            )
            if changes := _describe_changes(_map_columns(before), _map_columns(patient)):
                self._write_patient(patient)
                self._audit.add_entry("edited patient", changes, patient_id=patient.id)

    def get_patient(self, patient_id: int) -> Patient:
        """Return a patient, or the one that they were merged into."""
        rows = self._db.execute_sql(
            f"{_SELECT_SQL} WHERE id = (SELECT coalesce(merged_into, id) FROM patients WHERE id = ?)", (patient_id,)
        )
        if not rows:
            raise EcgError(f"there is no patient {patient_id}")
        return _deserialize_patient(rows[0])

    def search_patients(self, text: str = "", limit: int = 200) -> list[Patient]:
        """Return, by name, the patients whose name, number or birth date contains every search word."""
        words = normalize_words(text)[:MAX_SEARCH_WORDS]
        conditions = " AND instr(search_text, ?)" * len(words)
        rows = self._db.execute_sql(
            f"{_SELECT_SQL} WHERE {_ACTIVE_CONDITION}{conditions} ORDER BY search_text LIMIT ?", (*words, limit)
        )
        matches = [_deserialize_patient(row) for row in rows]
        # A short record number is a substring of many longer ones, so list the exact match first.
        exact = self.find_by_record_number(text)
        return [exact, *(patient for patient in matches if patient != exact)][:limit] if exact else matches

    def list_recent(self, limit: int = 200) -> list[Patient]:
        """Return those who were last added or given a recording, latest first."""
        rows = self._db.execute_sql(
            f"""{_SELECT_SQL} NOT INDEXED JOIN (
                    SELECT patient_id, max(at) AS at FROM (
                        SELECT * FROM (SELECT id AS patient_id, created_at AS at FROM patients NOT INDEXED
                                       WHERE {_ACTIVE_CONDITION} ORDER BY id DESC LIMIT ?1)
                        UNION ALL
                        SELECT * FROM (SELECT patient_id, stored_at FROM recordings ORDER BY id DESC LIMIT ?1)
                    ) GROUP BY patient_id
                ) ON id = patient_id WHERE {_ACTIVE_CONDITION}
                ORDER BY unixepoch(at) DESC, id DESC LIMIT ?1""",
            (limit,),
        )
        return [_deserialize_patient(row) for row in rows]

    def is_active(self, patient_id: int) -> bool:
        """Return whether a patient is neither deleted nor merged into another."""
        return bool(self._db.execute_sql(f"SELECT 1 FROM patients WHERE id = ? AND {_ACTIVE_CONDITION}", (patient_id,)))

    def find_by_record_number(self, record_number: str) -> Patient | None:
        if not record_number.strip():
            return None
        rows = self._db.execute_sql(
            f"{_SELECT_SQL} INDEXED BY patients_by_number WHERE record_number "
            f"= ? COLLATE NOCASE AND {_ACTIVE_CONDITION}",
            (record_number.strip(),),
        )
        return _deserialize_patient(rows[0]) if rows else None

    def get_or_create(self, record_number: str) -> Patient:
        """Return the patient with a record number, who is added if the number is new."""
        with self._db.begin_transaction():
            return self.find_by_record_number(record_number) or self.add_patient(Patient(record_number))

    def add_unidentified(self) -> Patient:
        """Add a patient whose name is not known. Each is new, so that two people never share a record."""
        return self.add_patient(Patient(kind=PatientKind.UNIDENTIFIED))

    def get_simulated_patient(self) -> Patient:
        with self._db.begin_transaction():
            for patient in self.search_patients(SIMULATED_NAME):
                if patient.kind == PatientKind.SIMULATED:
                    return patient
            return self.add_patient(Patient(name=SIMULATED_NAME, kind=PatientKind.SIMULATED))

    def get_limits(self, patient_id: int, default: AlarmLimits = DEFAULT_LIMITS) -> AlarmLimits:
        """Return the limits that were saved for a patient, or else `default`."""
        stored = self._db.query_value(
            "SELECT alarm_limits FROM patients WHERE id = ?", (self.get_patient(patient_id).id,)
        )
        return deserialize_alarm_limits(json.loads(stored)) if stored else default

    def set_limits(self, patient_id: int, limits: AlarmLimits) -> None:
        with self._db.begin_transaction() as connection:
            patient_id = self.get_patient(patient_id).id
            values = serialize_alarm_limits(limits)
            changes = _describe_changes(serialize_alarm_limits(self.get_limits(patient_id)), values)
            # Saved even if equal to the shipped limits, since a unit profile's may differ.
            connection.execute("UPDATE patients SET alarm_limits = ? WHERE id = ?", (json.dumps(values), patient_id))
            if changes:
                self._audit.add_entry("changed alarm limits", changes, patient_id=patient_id)

    def merge_patients(self, target_id: int, other_id: int) -> Patient:
        """Merge `other_id` into `target_id`.

        Its details fill empty fields, and conflicts go into the notes.
        """
        with self._db.begin_transaction() as connection:
            target, other = self.get_patient(target_id), self.get_patient(other_id)
            if target.id == other.id:
                raise EcgError("choose two different patients to merge")
            if PatientKind.SIMULATED in (target.kind, other.kind):
                raise EcgError("the simulated patient cannot be merged with a real one")
            patient_ids = (target.id, other.id)
            for table in ("recordings", "alarms", "reports"):
                connection.execute(f"UPDATE {table} SET patient_id = ? WHERE patient_id = ?", patient_ids)
            connection.execute("UPDATE patients SET merged_into = ?1 WHERE id = ?2 OR merged_into = ?2", patient_ids)
            connection.execute(
                """UPDATE patients SET alarm_limits = (SELECT alarm_limits FROM patients WHERE id = ?2)
                   WHERE id = ?1 AND alarm_limits IS NULL""",
                patient_ids,
            )
            self.update_patient(merge_details(target, other))
            self._audit.add_entry("merged patients", f"took in {other.label}", patient_id=target.id)
            return self.get_patient(target.id)

    def _validate_patient(self, patient: Patient) -> Patient:
        patient = replace(patient, name=" ".join(patient.name.split()), record_number=patient.record_number.strip())
        if patient.kind == PatientKind.PERSON and not (patient.name or patient.record_number):
            raise EcgError("a patient needs a name or a record number")
        values = _map_columns(patient)
        for field, max_length in MAX_LENGTHS.items():
            if len(values[field]) > max_length:
                raise EcgError(
                    f"the {_format_field_name(field)} is over {max_length:,} characters: {len(values[field]):,}"
                )
        if patient.sex not in SEXES:
            raise EcgError(f"the sex is {patient.sex!r}; use female, male or other, or leave it empty")
        if patient.birth_date and patient.birth_date > date.today():
            raise EcgError(f"the birth date {patient.birth_date} is in the future")
        existing_patient = self.find_by_record_number(patient.record_number)
        if existing_patient and existing_patient.id != patient.id:
            raise EcgError(
                f"record number {existing_patient.record_number} already belongs to {existing_patient.label}"
            )
        return patient

    def _write_patient(self, patient: Patient) -> None:
        self._db.execute_sql(
            f"""UPDATE patients SET ({", ".join(_DETAIL_COLUMNS)}, kind, search_text)
                = (?, ?, ?, ?, ?, ?, ?, ?, ?)
                WHERE id = ?""",
            (*_serialize_patient(patient), _build_search_text(patient), patient.id),
        )


def merge_details(target: Patient, other: Patient) -> Patient:
    """Return the patient that a merge would produce."""
    identity = ("record_number", "name", "birth_date", "sex")
    kept_values, other_values = _map_columns(target), _map_columns(other)
    differing = [
        f"{_format_field_name(field)} {other_value}"
        for field in identity
        if (other_value := other_values[field]) and kept_values[field] and other_value != kept_values[field]
    ]
    merge_note = f"Merged with a record that had: {', '.join(differing)}" if differing else ""
    return replace(
        target,
        record_number=target.record_number or other.record_number,
        name=target.name or other.name,
        birth_date=target.birth_date or other.birth_date,
        sex=target.sex or other.sex,
        pacemaker=target.pacemaker or other.pacemaker,
        medication=_join_unique(target.medication, other.medication),
        notes=_join_unique(target.notes, other.notes, merge_note),
    )


def _join_unique(*texts: str) -> str:
    return "\n".join(dict.fromkeys(text for text in texts if text))


def _format_field_name(field: str) -> str:
    return field.replace("_", " ")


def _describe_changes(before: dict[str, Any], after: dict[str, Any]) -> str:
    def format_value(value: object) -> object:
        return "(empty)" if value in ("", None) else value

    return "; ".join(
        f"{_format_field_name(field)}: {format_value(before[field])} → {format_value(after[field])}"
        for field in before
        if before[field] != after[field]
    )


def _build_search_text(patient: Patient) -> str:
    words = normalize_words(f"{patient.label} {patient.record_number} {patient.birth_date or ''}")
    return " ".join([*words, "".join(normalize_words(patient.record_number))])


def _map_columns(patient: Patient) -> dict[str, Any]:
    """Return the patient's values by column name. The audit trail stores these names too."""
    return {
        "record_number": patient.record_number,
        "name": patient.name,
        "birth_date": patient.birth_date and patient.birth_date.isoformat(),
        "sex": patient.sex,
        "pacemaker": patient.pacemaker,
        "medication": patient.medication,
        "notes": patient.notes,
        "kind": patient.kind.value,
    }


def _serialize_patient(patient: Patient) -> tuple[object, ...]:
    values = _map_columns(patient)
    return tuple(values[column] for column in (*_DETAIL_COLUMNS, "kind"))


def _deserialize_patient(row: tuple[Any, ...]) -> Patient:
    record_number, name, birth_date_text, sex, pacemaker, medication, notes, kind, patient_id = row
    birth_date = date.fromisoformat(birth_date_text) if birth_date_text else None
    return Patient(
        record_number, name, birth_date, sex, bool(pacemaker), medication, notes, PatientKind(kind), patient_id
    )
