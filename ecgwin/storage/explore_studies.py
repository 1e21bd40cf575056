"""Explore's saved studies: groups of recordings and files, with a panel's options."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ecgwin.core.errors import EcgError
from ecgwin.storage.database import Database, get_timestamp

MAX_NAME_LENGTH = 100


@dataclass(frozen=True)
class StudyMember:
    """A stored recording, a file, or a simulated source."""

    group: str
    recording_id: int | None = None
    origin: str = ""
    """A file's path, or a simulated source's name."""
    simulated: bool = False
    rate_hz: float | None = None
    """The sampling rate that the user gave for a file."""
    fingerprint: str | None = None
    """A file's signal. Erasing a recording with the same fingerprint deletes the member."""
    site: list[float] | None = None


@dataclass(frozen=True)
class ExploreStudy:
    options: dict[str, Any]
    members: tuple[StudyMember, ...]


@dataclass(frozen=True)
class ExploreStudyInfo:
    panel: str
    name: str
    """Empty for the panel's autosaved study."""
    saved_at: datetime
    member_count: int


class ExploreStudyRepository:
    def __init__(self, db: Database) -> None:
        self._db = db

    def list_studies(self) -> list[ExploreStudyInfo]:
        """Return the studies, the most recently saved first."""
        rows = self._db.execute_sql(
            """SELECT panel, name, saved_at, count(*) FROM explore_studies JOIN explore_study_members ON study_id = id
               GROUP BY id ORDER BY id DESC"""
        )
        return [
            ExploreStudyInfo(panel, name, datetime.fromisoformat(saved_at), count)
            for panel, name, saved_at, count in rows
        ]

    def save_study(self, panel: str, name: str, study: ExploreStudy) -> None:
        """Add or replace a study, without the members whose recordings have been erased."""
        if len(name) > MAX_NAME_LENGTH:
            raise EcgError(f"study name must have at most {MAX_NAME_LENGTH} characters, got {len(name)}")
        with self._db.begin_transaction() as connection:
            self.delete_study(panel, name)
            existing_ids = {None, *(row_id for (row_id,) in connection.execute("SELECT id FROM recordings"))}
            if not (members := [member for member in study.members if member.recording_id in existing_ids]):
                raise EcgError("the study has no recordings to save")
            study_id = connection.execute(
                "INSERT INTO explore_studies (panel, name, saved_at, options) VALUES (?, ?, ?, ?)",
                (panel, name, get_timestamp(), json.dumps(study.options)),
            ).lastrowid
            connection.executemany(
                "INSERT INTO explore_study_members VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [(study_id, position, *_serialize_member(member)) for position, member in enumerate(members)],
            )

    def load_study(self, panel: str, name: str) -> ExploreStudy:
        with self._db.begin_transaction(writable=False):
            studies = self._db.execute_sql(
                "SELECT id, options FROM explore_studies WHERE panel = ? AND name = ?", (panel, name)
            )
            if not studies:
                raise EcgError(f"there is no study named {name!r}")
            ((study_id, options),) = studies
            rows = self._db.execute_sql(
                """SELECT group_name, recording_id, origin, simulated, rate_hz, fingerprint, site
                   FROM explore_study_members WHERE study_id = ? ORDER BY position""",
                (study_id,),
            )
        members = (
            StudyMember(group, recording_id, origin, bool(simulated), rate_hz, fingerprint, json.loads(site))
            for group, recording_id, origin, simulated, rate_hz, fingerprint, site in rows
        )
        return ExploreStudy(json.loads(options), tuple(members))

    def delete_study(self, panel: str, name: str) -> None:
        self._db.execute_sql("DELETE FROM explore_studies WHERE panel = ? AND name = ?", (panel, name))


def _serialize_member(member: StudyMember) -> tuple[object, ...]:
    return (
        member.group, member.recording_id, member.origin, member.simulated,
        member.rate_hz, member.fingerprint, json.dumps(member.site),
    )  # fmt: skip
