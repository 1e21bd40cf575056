"""Retrain the selected classifier head from its labels after the rhythm model's weights have changed."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ecgwin.analysis.classification.classifier_head import ClassifierHead, HeadRecipe
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.formats.corpus import find_records
from ecgwin.services.model_io import read_model
from ecgwin.services.model_registry import BUNDLED_NAME, ModelRegistry, ModelRole, ModelVersion
from ecgwin.storage.locks import FileLock
from ecgwin.storage.paths import DataPaths
from ecgwin.storage.store import Store
from ecgwin.training.backprop import TrainingSettings
from ecgwin.training.cross_validation import TrainingJob, train_model
from ecgwin.training.datasets import Dataset, ExampleCache, list_trainable_recordings
from ecgwin.training.example_extraction import ExampleExtractor
from ecgwin.training.head_trainer import BUNDLED_HEAD

_SETTINGS_PATTERN = re.compile(r"rate ([\d.]+), momentum ([\d.e-]+), ([\d,]+) iterations, seed (\d+)")


def retrain_selected_head(
    store: Store, check_states: Mapping[str, bool], progress: Progress = ignore_progress
) -> ModelVersion | None:
    """Retrain the selected head if it is outdated, and switch to the result unless validation shows a regression.

    `check_states` is the selection of sources in Train. Return the new version, or None if there was nothing to do
    or another process is doing it. A failure is stored in the registry, and raised.
    """
    registry = ModelRegistry(store.directory)
    with closing(FileLock(DataPaths(store.directory).locks / "retraining")) as lock:
        if not lock.acquire_exclusive() or not (name := registry.get_name_to_retrain()):
            return None
        registry.set_retraining_error(name, "")
        try:
            version = _retrain_head(store, registry, name, check_states, progress)
        except (EcgError, OSError) as error:
            registry.set_retraining_error(name, str(error))
            raise
        store.audit.add_entry("trained model", f"{version.name}, retrained from {name}: {version.description}")
        if not version.comparison.has_regression and registry.get_selected_name(ModelRole.READER) == name:
            registry.replace_selected(ModelRole.READER, version.name)
            store.audit.add_entry("switched model", f"Rhythm model: {version.name}, in place of {name}")
        return version


def _retrain_head(
    store: Store, registry: ModelRegistry, name: str, check_states: Mapping[str, bool], progress: Progress
) -> ModelVersion:
    head, notes = read_model(registry.get_path(name)), []
    assert isinstance(head, ClassifierHead)
    labeled_ids = [info.id for info in list_trainable_recordings(store)]
    if not (recipe := head.recipe):
        description = next((item.description for item in registry.list_versions() if item.name == name), "")
        recipe = _infer_recipe(description, labeled_ids, check_states)
        notes.append(f"{name} did not record its sources, so those that are checked in Train were used.")
    sources = [source for source in recipe.sources if isinstance(source, Path) or source in labeled_ids]
    if lost_count := len(recipe.sources) - len(sources):
        notes.append(f"{lost_count} of the recordings that {name} learned from were deleted or have no labels now.")
    if not sources:
        raise EcgError("none of the labeled recordings that it learned from is stored")
    examples = ExampleCache(store).load_with_controls(
        ExampleExtractor(ModelRole.READER),
        [Dataset(item, tuple(find_records(item, "train"))) if isinstance(item, Path) else item for item in sources],
        make_partial_progress(progress, 0, 2),
    )
    job = TrainingJob(BUNDLED_HEAD, TrainingSettings.deserialize(recipe.settings), sources=tuple(sources))
    model, comparison = train_model(examples, job, make_partial_progress(progress, 1, 2))
    comparison = replace(comparison, doubts=(*comparison.doubts, *notes))
    return registry.add_version(model, job.description, BUNDLED_NAME, comparison, retrained_from=name)


def _infer_recipe(description: str, labeled_ids: list[int], check_states: Mapping[str, bool]) -> HeadRecipe:
    """Return the recipe of a head of release 0.1.0, which stored only a description of its settings."""
    settings = TrainingSettings()
    if match := _SETTINGS_PATTERN.search(description):
        rate, momentum, iterations, seed = (float(value.replace(",", "")) for value in match.groups())
        settings = replace(settings, rate=rate, momentum=momentum, iterations=int(iterations), seed=int(seed))
    recording_ids = [item for item in labeled_ids if check_states.get(str(item), True)]
    directories = [Path(key) for key, is_checked in check_states.items() if is_checked and not key.isdigit()]
    return HeadRecipe((*recording_ids, *filter(Path.is_dir, directories)), settings.serialize())
