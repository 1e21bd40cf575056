"""The user's records: a catalog of patients and recordings, and a file of samples for each recording."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from ecgwin.core.errors import EcgError
from ecgwin.storage import schema
from ecgwin.storage.alarm_log import AlarmRepository
from ecgwin.storage.analysis_results import AnalysisResultRepository
from ecgwin.storage.audit import AuditLog
from ecgwin.storage.catalog import mark_encrypted, open_catalog
from ecgwin.storage.database import BUSY_TIMEOUT_S, Database, StorageError
from ecgwin.storage.event_markers import EventMarkerRepository
from ecgwin.storage.explore_studies import ExploreStudyRepository
from ecgwin.storage.live_results import LiveResultRepository
from ecgwin.storage.locks import FileLock
from ecgwin.storage.paths import (
    CATALOG_FILE_NAME,
    ENCRYPTED_MARKER_NAME,
    DataPaths,
    ensure_private_directory,
    get_data_directory,
)
from ecgwin.storage.patients import PatientRepository
from ecgwin.storage.recordings import RecordingRepository
from ecgwin.storage.rekeying import write_encrypted_copy
from ecgwin.storage.reports import ReportRepository
from ecgwin.storage.segment_limits import SegmentLimitRepository
from ecgwin.storage.signal_files import SignalFileManager
from ecgwin.storage.studies import StudyRepository
from ecgwin.storage.trash import Trash
from ecgwin.storage.unit import UnitRepository
from ecgwin.storage.worklist import WorklistRepository

_REWRITING_MESSAGE = "another copy of ECGWin is rewriting the records; try again when it is done"


class Store:
    """Safe for concurrent use by multiple threads and processes."""

    def __init__(self, directory: Path | None = None, passphrase: str | None = None) -> None:
        self.directory = directory or get_data_directory()
        self.paths = DataPaths(self.directory)
        with ExitStack() as on_failure, closing(FileLock(self.paths.locks / "opening")) as opening_lock:
            # Programs that start together must not both create, or both migrate, the catalog.
            if not opening_lock.acquire_exclusive(BUSY_TIMEOUT_S):
                raise StorageError(_REWRITING_MESSAGE)
            self._process_lock = on_failure.enter_context(closing(FileLock(self.paths.locks / "users")))
            self._recover_directory()
            ensure_private_directory(self.paths.records)
            ensure_private_directory(self.paths.signals)
            self.db = on_failure.enter_context(closing(open_catalog(self.paths.records, passphrase)))
            self.files = SignalFileManager(self.db, self.paths)
            self._migrate_schema()
            # A kill while setting or removing the passphrase can leave the marker beside a plain catalog.
            mark_encrypted(self.paths.records, self.encrypted)
            self._encrypt_safety_copies()
            on_failure.pop_all()
        self.audit = AuditLog(self.db)
        self.patients = PatientRepository(self.db, self.audit)
        self.markers = EventMarkerRepository(self.db)
        self.recordings = RecordingRepository(self.db, self.audit, self.patients, self.markers, self.files)
        self.results = AnalysisResultRepository(self.db, self.files)
        self.alarms = AlarmRepository(self.db, self.audit, self.files)
        self.live_results = LiveResultRepository(self.files)
        self.unit = UnitRepository(self.db, self.audit)
        self.reports = ReportRepository(self.db, self.audit)
        self.studies = StudyRepository(self.db, self.audit)
        self.worklist = WorklistRepository(self.db, self.recordings)
        self.segment_limits = SegmentLimitRepository(self.db)
        self.explore_studies = ExploreStudyRepository(self.db)
        self.trash = Trash(self.db, self.audit, self.patients, self.recordings, self.files, self.paths)

    @property
    def operator(self) -> str:
        """The user name written to the audit trail."""
        return self.audit.operator

    @operator.setter
    def operator(self, name: str) -> None:
        self.audit.operator = name

    @property
    def encrypted(self) -> bool:
        return self.db.key is not None

    @contextmanager
    def lock_exclusive(self) -> Iterator[None]:
        """Hold exclusive access to the records against other processes."""
        try:
            if not self._process_lock.acquire_exclusive():
                raise EcgError("another copy of ECGWin is using the records; close it first")
            yield
        finally:
            self._lock_shared()

    def close(self) -> None:
        self.files.close()
        self.db.close()
        self._process_lock.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _lock_shared(self) -> None:
        if not self._process_lock.acquire_shared(BUSY_TIMEOUT_S):
            raise StorageError(_REWRITING_MESSAGE)

    def _recover_directory(self) -> None:
        """Complete a pending restore and remove temporary files, unless another process is running."""
        paths = self.paths
        if (paths.restored.exists() or paths.temporary.exists()) and self._process_lock.acquire_exclusive():
            if paths.restored.exists():
                if paths.records.exists():
                    paths.records.rename(paths.make_safety_copy_path("restore"))
                paths.restored.rename(paths.records)
            paths.clear_temporary_files()
        self._lock_shared()
        if paths.restored.exists():
            raise StorageError("a backup is about to be restored; close every other copy of ECGWin first")

    def _migrate_schema(self) -> None:
        version = schema.validate_version(self.db)
        if version == 0:
            schema.apply_migrations(self.db)
            return
        # Before migrating, which may need the space that an interrupted import still takes.
        with suppress(StorageError):
            self.files.remove_orphans()
        if schema.is_outdated(version):
            # Exclusive, because an older version that has the store open could not read the new schema.
            with self.lock_exclusive(), self.paths.create_temporary_directory() as temporary:
                copy = ensure_private_directory(temporary / "copy")
                self.db.write_snapshot(copy / CATALOG_FILE_NAME)
                mark_encrypted(copy, self.encrypted)
                copy.rename(self.paths.make_safety_copy_path("update"))
                schema.apply_migrations(self.db)

    def _encrypt_safety_copies(self) -> None:
        """Encrypt the plain records that an encrypted backup replaced. A failure is retried at each start."""
        if self.db.key is None:
            return
        for directory in self.paths.list_safety_copies():
            if (directory / ENCRYPTED_MARKER_NAME).exists() or not (directory / CATALOG_FILE_NAME).exists():
                continue
            encrypted_directory = directory.with_name(f"{directory.name}-encrypted")
            with (
                suppress(EcgError, OSError),
                self.lock_exclusive(),
                self.paths.create_temporary_directory() as temporary,
            ):
                if not encrypted_directory.exists():
                    with closing(Database(directory / CATALOG_FILE_NAME)) as catalog:
                        if write_encrypted_copy(catalog, temporary / "encrypted", self.db.key):
                            continue
                    (temporary / "encrypted").rename(encrypted_directory)
                directory.rename(temporary / "plain")
