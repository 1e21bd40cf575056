"""A classifier head that was trained for other weights is retrained from its labels, or listed with the reason."""

import pytest

from ecgwin.cli.main import main
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Cancelled
from ecgwin.services.model_registry import ModelRegistry, ModelRole
from ecgwin.storage.store import Store
from ecgwin.training.head_retraining import retrain_selected_head


@pytest.fixture
def store(extract_golden, set_model_name):
    set_model_name("reader later")
    with Store(extract_golden("plain")) as opened:
        yield opened


@pytest.fixture
def registry(store):
    return ModelRegistry(store.directory)


def test_head_of_first_release_is_retrained_and_stays_in_use(store, registry, set_regression):
    set_regression(False)
    released_bytes = registry.get_path("reader-v1").read_bytes()
    assert registry.load_head() is None
    assert "not been retrained yet" in registry.describe_unusable("reader-v1")

    version = retrain_selected_head(store, {})
    head = registry.load_head()
    assert (head.name, head.base_model) == ("reader-v2", "reader later")
    # Recording 3 is simulated, and Train does not learn from the simulator.
    assert (sorted(head.recipe.sources), head.recipe.settings["iterations"]) == ([1, 2], 200)
    assert (version.compared_with, version.comparison.patients) == ("shipped", 2)
    assert version.comparison.new.sum() > 20
    assert "retrained as reader-v2" in registry.describe_unusable("reader-v1")
    assert registry.get_path("reader-v1").read_bytes() == released_bytes
    assert registry.get_previous_name(ModelRole.READER) == "shipped"
    assert retrain_selected_head(store, {}) is None


def test_later_weights_use_recorded_sources_and_report_deleted_ones(store, registry, set_model_name, set_regression):
    set_regression(False)
    retrain_selected_head(store, {})
    set_model_name("reader latest")
    store.trash.delete_recording(1)
    version = retrain_selected_head(store, {"2": False})
    assert (version.retrained_from, registry.load_head().recipe.sources) == ("reader-v2", (2,))
    assert "1 of the recordings that reader-v2 learned from" in version.comparison.doubts[-1]


def test_head_that_regresses_is_not_activated(store, registry, set_regression):
    set_regression(True)
    assert retrain_selected_head(store, {}).name == "reader-v2"
    assert (registry.load_head(), registry.get_name_to_retrain()) == (None, None)


def test_head_without_labels_stays_listed_with_reason(store, registry):
    with pytest.raises(EcgError, match="none of the labeled recordings"):
        retrain_selected_head(store, {"1": False, "2": False})
    assert "reader-v1" in [version.name for version in registry.list_versions()]
    assert "could not be retrained: none of the labeled" in registry.describe_unusable("reader-v1")


def test_canceled_retraining_is_still_pending(store, registry):
    def cancel_task(fraction):
        raise Cancelled

    with pytest.raises(Cancelled):
        retrain_selected_head(store, {}, cancel_task)
    assert registry.get_name_to_retrain() == "reader-v1"


@pytest.mark.parametrize("has_regression", [False, True])
def test_import_retrains_head_before_analyzing(store, golden_directory, set_regression, capsys, has_regression):
    set_regression(has_regression)
    assert main(["import", str(golden_directory / "simulated" / "arrest.hea"), "--analyze"]) == 0
    output = capsys.readouterr()
    assert "saved as reader-v2" in output.err
    assert ("the shipped model is in use" in output.err) == has_regression
    latest_id = max(info.id for info in store.recordings.list_recordings())
    assert (store.results.load_result(latest_id).model == "reader-v2") != has_regression
