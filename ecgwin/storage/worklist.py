"""Queries of the worklist: studies by urgency, filtered by status and search text."""

from collections.abc import Collection
from dataclasses import dataclass

from ecgwin.analysis.urgency import URGENT_FINDINGS
from ecgwin.storage.database import Database
from ecgwin.storage.name_matching import normalize_words
from ecgwin.storage.patients import MAX_SEARCH_WORDS
from ecgwin.storage.recording_info import RecordingInfo, StudyStatus
from ecgwin.storage.recordings import RecordingRepository
from ecgwin.storage.studies import STATUS_SQL

UNSIGNED_STATUSES = (StudyStatus.NEW, StudyStatus.IN_REVIEW, StudyStatus.TO_SIGN, StudyStatus.CHANGED)
MAX_ROWS = 200

_STUDIES_SQL = """recordings r CROSS JOIN studies s ON s.recording_id = r.id
    CROSS JOIN patients p ON p.id = r.patient_id
    WHERE r.deleted_at IS NULL AND p.deleted_at IS NULL AND r.state != 'recording'"""
# AF is urgent only while it is new, that is, absent from the patient's earlier recordings. A simulation never is.
_URGENT_FINDING_SQL = """CASE WHEN r.simulated AND urgent_finding != '' OR urgent_finding = 'afib' AND EXISTS (
        SELECT 1 FROM recordings e WHERE e.patient_id = r.patient_id AND e.deleted_at IS NULL
        AND (coalesce(e.started_at, e.stored_at), e.id) < (coalesce(r.started_at, r.stored_at), r.id)
        AND instr(e.summary, '"afib"')
    ) THEN '' ELSE urgent_finding END"""
# A study that has not been assessed may be urgent, so it precedes the routine ones.
_RANK_SQL = (
    f"CASE finding {' '.join(f"WHEN '{label}' THEN {rank}" for rank, label in enumerate(URGENT_FINDINGS))}"
    f" WHEN '' THEN {len(URGENT_FINDINGS) + 1} ELSE {len(URGENT_FINDINGS)} END"
)


@dataclass(frozen=True)
class WorklistQuery:
    statuses: Collection[StudyStatus] = UNSIGNED_STATUSES
    text: str = ""
    """Words to find in the patient's identity, the file name, the indication, the referrer or the technician."""
    urgent_only: bool = False


@dataclass(frozen=True)
class WorklistEntry:
    info: RecordingInfo
    urgent_finding: str | None
    """One of `URGENT_FINDINGS`, "" if there is none, or None if the study has not been assessed."""
    indication: str
    referrer: str


class WorklistRepository:
    def __init__(self, db: Database, recordings: RecordingRepository) -> None:
        self._db = db
        self._recordings = recordings

    def list_entries(self, query: WorklistQuery, limit: int = MAX_ROWS) -> tuple[list[WorklistEntry], int]:
        """Return the first `limit` matches and the count of all.

        Unsigned studies come first, by urgency and then oldest first. Signed ones follow, newest first.
        """
        words = normalize_words(query.text)[:MAX_SEARCH_WORDS]
        if words:
            self._fill_search_text()
        self._recordings.recover_interrupted()
        with self._db.begin_transaction(writable=False):
            ids = self._db.execute_sql(
                f"""WITH matches AS MATERIALIZED (
                        SELECT r.id, {STATUS_SQL} AS status, {_URGENT_FINDING_SQL} AS finding FROM {_STUDIES_SQL}
                        {" AND instr(p.search_text || ' ' || s.search_text, ?)" * len(words)}
                    )
                    SELECT id, finding FROM matches
                    WHERE status IN ({", ".join("?" * len(query.statuses))}) {"AND finding != ''" * query.urgent_only}
                    ORDER BY CASE WHEN status IN ('signed', 'amended') THEN 1e12 - id ELSE {_RANK_SQL} END, id""",
                (*words, *(status.value for status in query.statuses)),
            )
            id_list = ", ".join(str(recording_id) for recording_id, _ in ids[:limit])
            infos = {info.id: info for info in self._recordings.query_recordings(f"r.id IN ({id_list})", recover=False)}
            requests = {
                recording_id: request
                for recording_id, *request in self._db.execute_sql(
                    f"SELECT recording_id, indication, referrer FROM studies WHERE recording_id IN ({id_list})"
                )
            }
        return [WorklistEntry(infos[key], finding, *requests[key]) for key, finding in ids[:limit]], len(ids)

    def list_unassessed(self) -> list[int]:
        """Return the unsigned studies whose urgency is unknown, shortest first, which assesses the most soonest."""
        rows = self._db.execute_sql(
            f"""SELECT r.id FROM {_STUDIES_SQL} AND urgent_finding IS NULL
                AND {STATUS_SQL} NOT IN ('signed', 'amended') ORDER BY duration_s, r.id"""
        )
        return [recording_id for (recording_id,) in rows]

    def _fill_search_text(self) -> None:
        """Normalize the text of new and edited studies, which SQL cannot do in the triggers that create them."""
        rows = self._db.execute_sql(
            """SELECT id, source || ' ' || indication || ' ' || referrer || ' ' || technician
               FROM studies CROSS JOIN recordings ON id = recording_id WHERE search_text IS NULL"""
        )
        if rows:
            with self._db.begin_transaction() as connection:
                connection.executemany(
                    "UPDATE studies SET search_text = ? WHERE recording_id = ?",
                    ((" ".join(normalize_words(text)), recording_id) for recording_id, text in rows),
                )
