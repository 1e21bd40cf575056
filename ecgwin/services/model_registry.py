"""Trained models: their versions, and which are active."""

import json
import re
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from itertools import count
from pathlib import Path
from uuid import uuid4

import numpy as np

from ecgwin.analysis.classic.network import ClassicNetwork
from ecgwin.analysis.classification.classifier_head import ClassifierHead
from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import get_display_name
from ecgwin.services.model_comparison import ModelComparison
from ecgwin.services.model_io import Model, OutdatedHeadError, load_model, read_model, save_model

BUNDLED_NAME = "shipped"


class ModelRole(StrEnum):
    """The classifier that a model replaces. One model of each role is active."""

    CLASSIC = "classic"
    READER = "reader"

    @classmethod
    def from_model(cls, model: Model) -> ModelRole:
        return cls.READER if isinstance(model, ClassifierHead) else cls.CLASSIC


@dataclass(frozen=True)
class ModelVersion:
    """A saved model, and its comparison with the model that was active when it was trained."""

    name: str
    role: ModelRole
    trained_at: datetime
    description: str
    compared_with: str
    comparison: ModelComparison
    retrained_from: str | None = None
    """The name of the outdated classifier head that it succeeds."""


def format_model_name(name: str) -> str:
    return "Shipped" if name == BUNDLED_NAME else name


def format_warnings(version: ModelVersion) -> list[str]:
    return [
        re.sub("`(.*?)`", lambda match: get_display_name(match[1]).lower(), warning)
        for warning in version.comparison.doubts
    ]


class ModelRegistry:
    """The models of one data directory. Saved versions are immutable, so results can refer to them."""

    def __init__(self, data_directory: Path) -> None:
        self.directory = data_directory / "models"

    def load_classic(self) -> ClassicNetwork:
        model = self._load_active(ModelRole.CLASSIC)
        return model if isinstance(model, ClassicNetwork) else ClassicNetwork.load_bundled()

    def load_head(self) -> ClassifierHead | None:
        """Return the active classifier head, or None for the bundled one."""
        model = self._load_active(ModelRole.READER)
        return model if isinstance(model, ClassifierHead) else None

    def get_active_name(self, role: ModelRole) -> str:
        model = self._load_active(role)
        return model.name if model else BUNDLED_NAME

    def get_selected_name(self, role: ModelRole) -> str:
        """Return the user's choice. While that model is outdated or damaged, the bundled one is active."""
        return self._read_history(role)[-1]

    def is_outdated(self, name: str) -> bool:
        return isinstance(self._get_load_error(name), OutdatedHeadError)

    def get_name_to_retrain(self) -> str | None:
        """Return the selected head's name if it is outdated and has no successor yet."""
        name = self.get_selected_name(ModelRole.READER)
        return name if self.is_outdated(name) and not self.find_successor(name) else None

    def find_successor(self, name: str) -> ModelVersion | None:
        """Return the usable version that was retrained from `name`."""
        successors = (version for version in self.list_versions() if version.retrained_from == name)
        return next((version for version in successors if not self._get_load_error(version.name)), None)

    def set_retraining_error(self, name: str, reason: str) -> None:
        self._write_file(f"{name}-error.txt", reason)

    def describe_unusable(self, name: str) -> str | None:
        """Return a sentence that says why a version cannot analyze, or None if it can."""
        error = self._get_load_error(name)
        if not isinstance(error, OutdatedHeadError):
            return f"{name} can't be loaded: {error}." if error else None
        if successor := self.find_successor(name):
            status = f"was retrained as {successor.name}"
        elif reason := self._read_file(f"{name}-error.txt"):
            status = f"could not be retrained: {reason}"
        else:
            status = "has not been retrained yet"
        return f"{name} was trained for another version of the rhythm model, and {status}."

    def list_versions(self) -> list[ModelVersion]:
        """Return the saved versions, newest first."""
        versions = [version for path in self.directory.glob("*.json") if (version := _read_version(path))]
        return sorted(versions, key=lambda version: version.trained_at, reverse=True)

    def add_version(
        self,
        model: Model,
        description: str,
        compared_with: str,
        comparison: ModelComparison,
        retrained_from: str | None = None,
    ) -> ModelVersion:
        """Save `model` under the next free name, without activating it."""
        role = ModelRole.from_model(model)
        name = self._create_version_name(role)
        version = ModelVersion(
            name, role, datetime.now().astimezone(), description, compared_with, comparison, retrained_from
        )
        save_model(self.get_path(name), replace(model, name=name))
        self._write_file(f"{name}.json", json.dumps(_serialize_version(version)))
        return version

    def get_path(self, name: str) -> Path:
        return self.directory / f"{name}.npz"

    def activate_version(self, role: ModelRole, name: str) -> None:
        """Select `name`. An outdated head becomes active only through its successor."""
        if name != BUNDLED_NAME and ModelRole.from_model(read_model(self.get_path(name))) != role:
            raise EcgError(f"{name} is not a {role} model")
        if name != (history := self._read_history(role))[-1]:
            self._write_history(role, [*history, name])

    def replace_selected(self, role: ModelRole, name: str) -> None:
        """Select `name`, so that `restore_previous` skips the model that was selected until now."""
        self._write_history(role, [*self._read_history(role)[:-1], name])

    def get_previous_name(self, role: ModelRole) -> str | None:
        """Return the name that `restore_previous` would activate."""
        history = self._read_history(role)
        return history[-2] if len(history) > 1 else None

    def restore_previous(self, role: ModelRole) -> None:
        self._write_history(role, self._read_history(role)[:-1] or [BUNDLED_NAME])

    def _load_version(self, name: str) -> Model | None:
        return None if name == BUNDLED_NAME else load_model(self.get_path(name))

    def _get_load_error(self, name: str) -> EcgError | None:
        try:
            self._load_version(name)
        except EcgError as error:
            return error
        return None

    def _load_active(self, role: ModelRole) -> Model | None:
        # A corrupt or outdated model must not stop the monitor; `describe_unusable` reports it.
        try:
            return self._load_version(self.get_selected_name(role))
        except EcgError:
            return None

    def _create_version_name(self, role: ModelRole) -> str:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        numbers = count(1)
        while True:
            name = f"{role}-v{next(numbers)}"
            if not (self.directory / f"{name}.json").exists():
                try:
                    self.get_path(name).touch(0o600, exist_ok=False)
                except FileExistsError:
                    continue
                return name

    def _read_history(self, role: ModelRole) -> list[str]:
        return [BUNDLED_NAME, *self._read_file(f"{role}-in-use.txt").split()]

    def _read_file(self, name: str) -> str:
        path = self.directory / name
        return path.read_text("utf-8", "replace") if path.exists() else ""

    def _write_history(self, role: ModelRole, names: list[str]) -> None:
        self._write_file(f"{role}-in-use.txt", "\n".join(names[1:]))

    def _write_file(self, name: str, text: str) -> None:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        temporary_path = self.directory / f"{uuid4().hex}.part"
        temporary_path.write_text(text, "utf-8")
        temporary_path.replace(self.directory / name)


def _serialize_version(version: ModelVersion) -> dict[str, object]:
    comparison = version.comparison
    return {
        "name": version.name,
        "role": version.role,
        "trained_at": version.trained_at.isoformat(),
        "description": version.description,
        "compared_with": version.compared_with,
        "comparison": {
            "names": comparison.names,
            "old": comparison.old.tolist(),
            "new": comparison.new.tolist(),
            "patients": comparison.patients,
            "doubts": comparison.doubts,
        },
        **({"retrained_from": version.retrained_from} if version.retrained_from else {}),
    }


def _read_version(path: Path) -> ModelVersion | None:
    try:
        fields = json.loads(path.read_bytes())
        trained_at, stored = datetime.fromisoformat(fields["trained_at"]).astimezone(), fields["comparison"]
        names = tuple(stored["names"])
        old, new = (np.array(stored[side], float).reshape(len(names), len(names)) for side in ("old", "new"))
        comparison = ModelComparison(names, old, new, stored["patients"], tuple(stored["doubts"]))
        role = ModelRole(fields["role"])
        return ModelVersion(
            path.stem,
            role,
            trained_at,
            fields["description"],
            fields["compared_with"],
            comparison,
            fields.get("retrained_from"),
        )
    except ValueError, LookupError, TypeError:
        return None
