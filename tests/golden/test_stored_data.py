"""Data directories, backups and models that release 0.1.0 wrote must open with all their content."""

import json
from contextlib import closing

import numpy as np
import pytest

from ecgwin.services.model_io import read_model
from ecgwin.services.model_registry import ModelRegistry
from ecgwin.storage import schema
from ecgwin.storage.backup import confirm_restore, prepare_restore
from ecgwin.storage.database import Database
from ecgwin.storage.paths import CATALOG_FILE_NAME, DataPaths, ensure_private_file
from ecgwin.storage.store import Store
from tests.golden.describe import describe_models, describe_store

PASSPHRASES = {"plain": None, "encrypted": "an example passphrase"}


def replace_derived_strips(actual, expected):
    """Return `actual` without the strips of alarms for which 0.1.0 stored none: they now come from the recording."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        is_derived = "sounded_at" in expected and expected["strip"] is None
        values = {key: replace_derived_strips(value, expected.get(key)) for key, value in actual.items()}
        return values | {"strip": None} if is_derived else values
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(replace_derived_strips, actual, expected, strict=True))
    return actual


def assert_has_expected_content(store, expected):
    actual = describe_store(store)
    # Setting the passphrase, restoring and migrating may each add a newer audit entry.
    actual["audit"] = actual["audit"][-len(expected["audit"]) :]
    # Patients without saved limits had 0.1.0's defaults, and now have today's. Saved limits stay.
    for limits in (patient["limits"] for patient in expected["patients"]):
        if (limits["brady_bpm"], limits["tachy_bpm"]) == (60, 100):
            limits |= {"brady_bpm": 50, "tachy_bpm": 120}
    assert replace_derived_strips(actual, expected) == expected


@pytest.mark.parametrize("name", PASSPHRASES)
def test_data_directory_opens_with_all_content(extract_golden, read_expected, name):
    data_directory = extract_golden(name)
    for _ in ("before any migration", "after it"):
        with Store(data_directory, PASSPHRASES[name]) as store:
            assert store.encrypted == (name == "encrypted")
            assert_has_expected_content(store, read_expected("records"))


@pytest.mark.parametrize("name", PASSPHRASES)
def test_backup_restores_with_all_content(golden_directory, home, read_expected, name):
    prepare_restore(DataPaths(home), golden_directory / f"{name}.ecgwin-backup", PASSPHRASES[name])
    confirm_restore(DataPaths(home))
    with Store(home, PASSPHRASES[name]) as store:
        assert store.encrypted == (name == "encrypted")
        assert_has_expected_content(store, read_expected("records"))


def test_models_load_and_stay_selected(extract_golden, read_expected):
    assert describe_models(ModelRegistry(extract_golden("plain"))) == read_expected("models")


def test_models_are_saved_under_the_released_keys(extract_golden, tmp_path):
    released, new = ModelRegistry(extract_golden("plain")), ModelRegistry(tmp_path)
    for version in released.list_versions():
        released_path, new_path = released.get_path(version.name), new.get_path(version.name)
        new.add_version(read_model(released_path), version.description, version.compared_with, version.comparison)
        with np.load(released_path) as released_arrays, np.load(new_path) as new_arrays:
            np.testing.assert_equal(dict(new_arrays), dict(released_arrays))
        expected, actual = (json.loads(path.with_suffix(".json").read_bytes()) for path in (released_path, new_path))
        assert actual == expected | {"trained_at": actual["trained_at"]}
    assert len(new.list_versions()) == 2


def test_first_migration_creates_the_released_schema(extract_golden, tmp_path):
    schema_query = "SELECT name, sql FROM sqlite_schema ORDER BY name"
    with (
        closing(Database(DataPaths(extract_golden("plain")).catalog)) as released_catalog,
        closing(Database(ensure_private_file(tmp_path / CATALOG_FILE_NAME))) as new_catalog,
    ):
        schema.run_script(new_catalog, schema.MIGRATIONS[0])
        assert new_catalog.execute_sql(schema_query) == released_catalog.execute_sql(schema_query)
