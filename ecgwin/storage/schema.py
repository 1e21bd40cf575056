"""The catalog's schema and migrations.

A released migration never changes: append a new one to `MIGRATIONS`. Times are ISO 8601 text. Ids are never
reused, since audit entries outlive the rows that they refer to.
"""

from collections.abc import Iterator
from pathlib import Path

import sqlcipher3

from ecgwin.storage.database import CorruptDataError, Database, StorageError
from ecgwin.storage.edits import SCHEMA as LABELS

APPLICATION_ID = int.from_bytes(b"ECGW")

_INITIAL_SCHEMA = """
CREATE TABLE patients (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    record_number TEXT NOT NULL,
    name TEXT NOT NULL,
    birth_date TEXT,
    sex TEXT NOT NULL,
    pacemaker INTEGER NOT NULL,
    medication TEXT NOT NULL,
    notes TEXT NOT NULL,
    alarm_limits TEXT,  -- JSON; NULL for the defaults
    search_text TEXT NOT NULL,
    merged_into INTEGER REFERENCES patients ON DELETE CASCADE,
    created_at TEXT NOT NULL,
    deleted_at TEXT  -- when it went to the bin
);
CREATE INDEX patients_by_text ON patients (deleted_at, merged_into, search_text);
CREATE INDEX patients_by_number ON patients (record_number COLLATE NOCASE);
CREATE INDEX patients_merged ON patients (merged_into) WHERE merged_into IS NOT NULL;

CREATE TABLE recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    patient_id INTEGER NOT NULL REFERENCES patients ON DELETE CASCADE,
    file TEXT NOT NULL UNIQUE,  -- under signals/
    file_key TEXT,  -- that file's raw SQLCipher key, if the records are encrypted
    state TEXT NOT NULL,
    simulated INTEGER NOT NULL,
    source TEXT NOT NULL,
    started_at TEXT,  -- with no offset where the source gave none
    stored_at TEXT NOT NULL,
    duration_s REAL NOT NULL,
    rate_hz REAL NOT NULL,
    leads TEXT NOT NULL,  -- JSON
    warnings TEXT NOT NULL,  -- JSON
    fingerprint TEXT,
    summary TEXT,  -- JSON: the findings, for the timeline
    conclusion TEXT,  -- of the report that is not signed yet
    deleted_at TEXT
);
CREATE INDEX recordings_by_patient ON recordings (patient_id);
CREATE INDEX recordings_by_fingerprint ON recordings (fingerprint);
CREATE INDEX recordings_unfinished ON recordings (id) WHERE state = 'recording';

CREATE TRIGGER simulated_is_filed_apart BEFORE INSERT ON recordings
WHEN NEW.simulated != (SELECT kind = 'simulated' FROM patients WHERE id = NEW.patient_id)
BEGIN SELECT RAISE(ABORT, 'simulated and real recordings are kept apart'); END;

CREATE TRIGGER simulated_stays_apart BEFORE UPDATE OF patient_id, simulated ON recordings
WHEN NEW.simulated != (SELECT kind = 'simulated' FROM patients WHERE id = NEW.patient_id)
BEGIN SELECT RAISE(ABORT, 'simulated and real recordings are kept apart'); END;

-- Signal files that belong to no recording, yet or any more. No other file is ever removed.
CREATE TABLE loose_files (file TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TRIGGER erased_recording_leaves_its_file AFTER DELETE ON recordings
BEGIN INSERT OR IGNORE INTO loose_files VALUES (OLD.file); END;

CREATE TABLE marks (
    id INTEGER PRIMARY KEY,
    recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    time_s REAL NOT NULL,
    text TEXT NOT NULL,
    duration_s REAL NOT NULL
);
CREATE INDEX marks_by_recording ON marks (recording_id, time_s);

CREATE TABLE alarms (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    patient_id INTEGER REFERENCES patients ON DELETE CASCADE,
    recording_id INTEGER REFERENCES recordings ON DELETE CASCADE,
    kind TEXT NOT NULL,
    priority TEXT NOT NULL,
    start_s REAL NOT NULL,
    end_s REAL,
    sounded_at TEXT NOT NULL,
    acknowledged_by TEXT,
    acknowledged_at TEXT
);
CREATE INDEX alarms_by_patient ON alarms (patient_id);
CREATE INDEX alarms_by_recording ON alarms (recording_id);

CREATE TABLE alarm_strips (
    alarm_id INTEGER PRIMARY KEY REFERENCES alarms ON DELETE CASCADE,
    lead TEXT NOT NULL,
    rate_hz REAL NOT NULL,
    calibrated INTEGER NOT NULL,
    alarm_at_s REAL NOT NULL,
    samples BLOB NOT NULL  -- little-endian float32
);

CREATE TABLE reports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    patient_id INTEGER NOT NULL REFERENCES patients ON DELETE CASCADE,  -- whom the PDF names
    signer TEXT NOT NULL,
    signed_at TEXT NOT NULL,
    conclusion TEXT NOT NULL,
    pdf BLOB NOT NULL
);
CREATE INDEX reports_by_recording ON reports (recording_id);
CREATE INDEX reports_by_patient ON reports (patient_id);

CREATE TRIGGER signed_report_is_final BEFORE UPDATE OF recording_id, signer, signed_at, conclusion, pdf
ON reports
BEGIN SELECT RAISE(ABORT, 'a signed report cannot be changed'); END;

CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at TEXT NOT NULL,
    operator TEXT NOT NULL,
    action TEXT NOT NULL,
    patient_id INTEGER,
    recording_id INTEGER,
    detail TEXT NOT NULL
);
CREATE INDEX audit_by_patient ON audit (patient_id);
CREATE INDEX audit_by_recording ON audit (recording_id);
"""

# This step also keeps 0.1.0, which cannot read signal format 2, from opening the records.
_ADD_DAMAGED_RANGES = """
-- JSON: the [start_s, end_s] pairs that failed the last verification
ALTER TABLE recordings ADD COLUMN damaged_ranges TEXT NOT NULL DEFAULT '[]';
"""

_ADD_SEGMENT_LIMITS = """
-- Manual ST-T limits. The key is a digest of the signal, which may be a file that was never imported.
CREATE TABLE segment_limits (signal_digest TEXT PRIMARY KEY, j_s REAL NOT NULL, t_end_s REAL NOT NULL) WITHOUT ROWID;
"""

_ADD_STUDIES = """
CREATE TABLE studies (
    recording_id INTEGER PRIMARY KEY REFERENCES recordings ON DELETE CASCADE,
    stage TEXT NOT NULL DEFAULT 'new',  -- until a report is signed: new, in_review or to_sign
    revision INTEGER NOT NULL DEFAULT 0,  -- counts the changes to a report's inputs, other than edits
    urgent_finding TEXT,  -- empty if there is none, NULL until it is assessed
    search_text TEXT,  -- NULL until the next search
    indication TEXT NOT NULL DEFAULT '',
    referrer TEXT NOT NULL DEFAULT '',
    technician TEXT NOT NULL DEFAULT '',
    hooked_up_at TEXT,
    symptoms TEXT NOT NULL DEFAULT '[]',  -- JSON: [time_s, text] pairs
    device_measurements TEXT NOT NULL DEFAULT '{}',  -- JSON
    draft TEXT NOT NULL DEFAULT '{}'  -- JSON: the unsigned report's captions and strips
);
INSERT INTO studies (recording_id) SELECT id FROM recordings;

CREATE TRIGGER recording_has_a_study AFTER INSERT ON recordings
BEGIN INSERT INTO studies (recording_id) VALUES (NEW.id); END;

-- Filling in a missing detail contradicts no report.
CREATE TRIGGER corrected_identity_revises_studies AFTER UPDATE OF name, record_number, birth_date, sex ON patients
WHEN OLD.name NOT IN ('', NEW.name) OR OLD.record_number NOT IN ('', NEW.record_number)
    OR OLD.sex NOT IN ('', NEW.sex) OR OLD.birth_date != coalesce(NEW.birth_date, '')
BEGIN
    UPDATE studies SET revision = revision + 1
    WHERE recording_id IN (SELECT id FROM recordings WHERE patient_id = NEW.id);
END;

ALTER TABLE reports ADD COLUMN version INTEGER NOT NULL DEFAULT 1;
-- The study's revision and last applied edit when it was signed.
ALTER TABLE reports ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE reports ADD COLUMN edit_id INTEGER NOT NULL DEFAULT 0;
-- For the existing reports, only the audit trail tells whether an edit followed the signature.
UPDATE reports AS this SET
    version = (SELECT count(*) FROM reports
               WHERE recording_id = this.recording_id AND patient_id = this.patient_id AND id <= this.id),
    edit_id = CASE (SELECT action FROM audit WHERE recording_id = this.recording_id
                    AND action IN ('signed report', 'corrected', 'undid', 'redid') ORDER BY id DESC LIMIT 1)
        WHEN 'signed report'
        THEN (SELECT coalesce(max(id), 0) FROM edits WHERE recording_id = this.recording_id AND state = 'standing')
        ELSE -1 END;
-- A covering index, because these columns follow the PDF in each row.
CREATE INDEX reports_by_study ON reports (recording_id, patient_id, version, revision, edit_id);
"""

_ADD_CENTRAL_STATION = """
CREATE TABLE beds (
    position INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    device TEXT NOT NULL,  -- JSON, or empty
    occupied INTEGER NOT NULL,
    patient_id INTEGER REFERENCES patients ON DELETE SET NULL,
    alarm_limits TEXT NOT NULL,  -- JSON
    standby_until_s REAL  -- POSIX time
);
CREATE TABLE unit_profiles (name TEXT PRIMARY KEY, alarm_limits TEXT NOT NULL, active INTEGER NOT NULL);
ALTER TABLE alarms ADD COLUMN event_duration_s REAL;
ALTER TABLE alarms ADD COLUMN extreme_bpm REAL;
ALTER TABLE alarms ADD COLUMN note TEXT NOT NULL DEFAULT '';
ALTER TABLE alarms ADD COLUMN is_false INTEGER NOT NULL DEFAULT 0;
CREATE INDEX false_alarms ON alarms (id) WHERE is_false;
"""

_ADD_EXPLORE_STUDIES = """
-- Explore's studies. The name '' is a panel's autosaved study.
CREATE TABLE explore_studies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    panel TEXT NOT NULL,
    name TEXT NOT NULL,
    saved_at TEXT NOT NULL,
    options TEXT NOT NULL,  -- JSON
    UNIQUE (panel, name)
);

CREATE TABLE explore_study_members (
    study_id INTEGER NOT NULL REFERENCES explore_studies ON DELETE CASCADE,
    position INTEGER NOT NULL,
    group_name TEXT NOT NULL,
    recording_id INTEGER REFERENCES recordings ON DELETE CASCADE,  -- NULL for a file
    origin TEXT NOT NULL,
    simulated INTEGER NOT NULL,
    rate_hz REAL,
    fingerprint TEXT,
    site TEXT NOT NULL,  -- JSON
    PRIMARY KEY (study_id, position)
) WITHOUT ROWID;
CREATE INDEX explore_study_members_by_recording ON explore_study_members (recording_id);
CREATE INDEX explore_study_members_by_fingerprint ON explore_study_members (fingerprint);

-- A file's path and a study's name may contain the name of an erased patient.
CREATE TRIGGER delete_explore_study_files_of_recording AFTER DELETE ON recordings
WHEN NOT EXISTS (SELECT 1 FROM recordings WHERE fingerprint = OLD.fingerprint)
BEGIN DELETE FROM explore_study_members WHERE fingerprint = OLD.fingerprint; END;

CREATE TRIGGER delete_empty_explore_study AFTER DELETE ON explore_study_members
WHEN NOT EXISTS (SELECT 1 FROM explore_study_members WHERE study_id = OLD.study_id)
BEGIN DELETE FROM explore_studies WHERE id = OLD.study_id; END;
"""

MIGRATIONS = (
    _INITIAL_SCHEMA + LABELS,
    _ADD_DAMAGED_RANGES,
    _ADD_SEGMENT_LIMITS,
    _ADD_STUDIES,
    _ADD_CENTRAL_STATION,
    _ADD_EXPLORE_STUDIES,
)


class NewerSchemaError(StorageError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was written by a newer ECGWin; install that version to open it")


def validate_version(db: Database) -> int:
    """Return the catalog's schema version (0 if new), or raise if it is unusable. Nothing is written."""
    with db.begin_transaction(writable=False):
        version: int = db.query_value("PRAGMA user_version")
        if version == 0 and not db.execute_sql("SELECT 1 FROM sqlite_schema"):
            return 0
        if db.query_value("PRAGMA application_id") != APPLICATION_ID:
            raise CorruptDataError(db.path, "is not an ECGWin catalog")
        if version > len(MIGRATIONS):
            raise NewerSchemaError(db.path)
        if db.query_value("PRAGMA quick_check(1)") != "ok":
            raise CorruptDataError(db.path)
    return version


def is_outdated(version: int) -> bool:
    return version < len(MIGRATIONS)


def apply_migrations(db: Database) -> None:
    """Apply all pending migrations atomically."""
    # A migration may rebuild a table, and dropping the old one must not cascade.
    db.execute_sql("PRAGMA foreign_keys = OFF")
    try:
        with db.begin_transaction() as connection:
            for script in MIGRATIONS[db.query_value("PRAGMA user_version") :]:
                run_script(db, script)
            if db.execute_sql("PRAGMA foreign_key_check"):
                raise StorageError(f"migrating {db.path} would violate its foreign keys, so it is unchanged")
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    finally:
        db.execute_sql("PRAGMA foreign_keys = ON")


def run_script(db: Database, script: str) -> None:
    """Run a script inside the present transaction, which `executescript` would commit."""
    for statement in _split_statements(script):
        db.execute_sql(statement)


def _split_statements(script: str) -> Iterator[str]:
    statement = ""
    for fragment in script.split(";"):
        statement += fragment + ";"
        if sqlcipher3.complete_statement(statement):
            yield statement
            statement = ""
