"""Opens the catalog database, with or without a passphrase."""

from pathlib import Path

from ecgwin.core.errors import EcgError
from ecgwin.storage.database import CorruptDataError, Database, PassphraseRequiredError
from ecgwin.storage.paths import CATALOG_FILE_NAME, ENCRYPTED_MARKER_NAME, SIGNALS_DIRECTORY_NAME, ensure_private_file

# Enough to hold the search index of several hundred thousand patients, decrypted.
CACHE_KIB = 64_000
SHORTEST_PASSPHRASE = 8


def validate_passphrase(passphrase: str) -> None:
    if len(passphrase) < SHORTEST_PASSPHRASE:
        raise EcgError(f"a passphrase needs at least {SHORTEST_PASSPHRASE} characters, got {len(passphrase)}")


def open_catalog(records_directory: Path, passphrase: str | None) -> Database:
    """Open the catalog, or create an empty one. An unencrypted catalog ignores `passphrase`."""
    path = records_directory / CATALOG_FILE_NAME
    if not path.exists() or not path.stat().st_size:
        if any((records_directory / SIGNALS_DIRECTORY_NAME).glob("*.db")):
            raise CorruptDataError(path, "is missing or empty")
        if passphrase:
            validate_passphrase(passphrase)
        mark_encrypted(records_directory, bool(passphrase))
        return configure_catalog(Database(ensure_private_file(path), passphrase or None))
    if unencrypted_db := _try_open(path, None):
        return unencrypted_db
    if not (records_directory / ENCRYPTED_MARKER_NAME).exists():
        raise CorruptDataError(path)
    if not passphrase:
        raise PassphraseRequiredError("the records are encrypted")
    if decrypted_db := _try_open(path, passphrase):
        return decrypted_db
    raise PassphraseRequiredError("the passphrase is wrong")


def mark_encrypted(records_directory: Path, encrypted: bool) -> None:
    if encrypted:
        ensure_private_file(records_directory / ENCRYPTED_MARKER_NAME)
    else:
        (records_directory / ENCRYPTED_MARKER_NAME).unlink(missing_ok=True)


def configure_catalog(db: Database) -> Database:
    db.execute_sql("PRAGMA secure_delete = ON")
    db.execute_sql(f"PRAGMA cache_size = -{CACHE_KIB}")
    return db


def _try_open(path: Path, key: str | None) -> Database | None:
    db = Database(path, key)
    try:
        db.execute_sql("PRAGMA user_version")
        return configure_catalog(db)
    except CorruptDataError:
        db.close()
        return None
