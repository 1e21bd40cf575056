"""Keeps the user's classifier head in use for the commands that analyze with the active model."""

import json
from contextlib import suppress

from ecgwin.cli.main import print_error
from ecgwin.core.errors import EcgError
from ecgwin.services.model_registry import ModelRegistry, ModelRole, format_warnings
from ecgwin.storage.store import Store


def upgrade_active_head(store: Store) -> None:
    """Retrain the selected head if it is outdated, and report if the shipped model is used instead of it."""
    registry = ModelRegistry(store.directory)
    if name := registry.get_name_to_retrain():
        from ecgwin.training.head_retraining import retrain_selected_head
        from ecgwin.ui.settings import Settings

        print_error(f"retraining {name} for this release's rhythm model")
        # The registry stores the reason for a failure, which is printed below.
        with suppress(EcgError, OSError):
            if version := retrain_selected_head(
                store, json.loads(Settings(store.directory).training_check_states.get())
            ):
                print_error(
                    " ".join([f"saved as {version.name}. {version.comparison.summary}.", *format_warnings(version)])
                )
    if reason := registry.describe_unusable(registry.get_selected_name(ModelRole.READER)):
        print_error(f"the shipped model is in use. {reason}")
