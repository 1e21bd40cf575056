"""Report drafts and immutable signed reports."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from ecgwin.core.errors import EcgError
from ecgwin.storage.audit import AuditLog
from ecgwin.storage.database import Database, get_timestamp
from ecgwin.storage.patients import PatientKind
from ecgwin.storage.studies import LAST_EDIT_SQL

_PATIENT_ID_SQL = "(SELECT patient_id FROM recordings WHERE id = ?1)"


@dataclass(frozen=True)
class SignedReport:
    id: int
    version: int
    """Counts from 1. Every later version is an amendment."""
    signer: str
    conclusion: str
    signed_at: datetime


@dataclass(frozen=True)
class ReportDraft:
    """What a clinician wrote and selected. Generated statements are never stored in a draft."""

    comment: str = ""
    captions: Mapping[str, str] = field(default_factory=dict)
    """The captions that replace generated ones, by strip key."""
    strip_selection: Mapping[str, bool] = field(default_factory=dict)
    """Whether to print each strip whose default was overridden, by strip key."""
    confirmed_figures: str = ""
    """A digest of the figures against which `comment` and `captions` were last confirmed."""


class StudyState(NamedTuple):
    """Identifies all that a report is generated from."""

    patient_id: int
    revision: int
    edit_id: int
    next_version: int


class ReportRepository:
    def __init__(self, db: Database, audit: AuditLog) -> None:
        self._db = db
        self._audit = audit

    def get_draft(self, recording_id: int) -> ReportDraft:
        for comment, options in self._db.execute_sql(
            "SELECT conclusion, draft FROM recordings JOIN studies ON recording_id = id WHERE id = ?", (recording_id,)
        ):
            values = json.loads(options)
            return ReportDraft(
                comment or "", values.get("captions", {}), values.get("strips", {}), values.get("figures", "")
            )
        raise EcgError(f"there is no recording {recording_id}")

    def save_draft(self, recording_id: int, draft: ReportDraft) -> None:
        values = {"captions": draft.captions, "strips": draft.strip_selection, "figures": draft.confirmed_figures}
        with self._db.begin_transaction() as connection:
            connection.execute("UPDATE recordings SET conclusion = ? WHERE id = ?", (draft.comment, recording_id))
            connection.execute(
                "UPDATE studies SET draft = ? WHERE recording_id = ?", (json.dumps(values), recording_id)
            )

    def get_state(self, recording_id: int) -> StudyState:
        for row in self._db.execute_sql(
            f"""SELECT patient_id, revision, {LAST_EDIT_SQL},
                       (SELECT coalesce(max(version), 0) + 1 FROM reports INDEXED BY reports_by_study
                        WHERE recording_id = r.id AND patient_id = r.patient_id)
                FROM recordings r JOIN studies ON recording_id = r.id WHERE r.id = ?""",
            (recording_id,),
        ):
            return StudyState(*row)
        raise EcgError(f"there is no recording {recording_id}")

    def sign_report(
        self, recording_id: int, signer: str, conclusion: str, pdf: bytes, state: StudyState
    ) -> SignedReport:
        """Store `pdf` as the next version, unless the study has changed since it was generated from `state`."""
        if not (signer := signer.strip()):
            raise EcgError("the signer's name must not be empty")
        with self._db.begin_transaction() as connection:
            if state != self.get_state(recording_id):
                raise EcgError("the study changed after this report was generated; check it again before signing")
            kind = self._db.query_value("SELECT kind FROM patients WHERE id = ?", (state.patient_id,))
            if kind == PatientKind.UNIDENTIFIED:
                raise EcgError("the patient needs a name or a record number before a report can be signed")
            connection.execute(
                """INSERT INTO reports (recording_id, signer, signed_at, conclusion, pdf,
                                        patient_id, revision, edit_id, version)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                (recording_id, signer, get_timestamp(), conclusion, pdf, *state),
            )
            self._audit.add_entry(
                "signed report", f"version {state.next_version}, as {signer}", recording_id=recording_id
            )
            return self.list_signed(recording_id)[0]

    def list_signed(self, recording_id: int) -> list[SignedReport]:
        """Return a recording's signed reports, newest first, except those signed under another patient."""
        rows = self._db.execute_sql(
            f"""SELECT id, version, signer, conclusion, signed_at FROM reports
                WHERE recording_id = ?1 AND patient_id = {_PATIENT_ID_SQL} ORDER BY version DESC, id DESC""",
            (recording_id,),
        )
        return [
            SignedReport(report_id, version, signer, conclusion, datetime.fromisoformat(signed_at))
            for report_id, version, signer, conclusion, signed_at in rows
        ]

    def load_pdf(self, report_id: int) -> bytes:
        pdf: bytes | None = self._db.query_value("SELECT pdf FROM reports WHERE id = ?", (report_id,))
        if pdf is None:
            raise EcgError(f"there is no signed report {report_id}")
        return pdf
