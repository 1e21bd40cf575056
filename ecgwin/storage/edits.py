"""A clinician's edits, stored separately from the analysis result so that reanalysis preserves them.

Edits identify beats by time, not by index, and are append-only: undo marks an edit as undone.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from ecgwin.analysis.delineation.fiducial_points import FiducialPoints
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.results import Episode
from ecgwin.storage.database import Connection
from ecgwin.storage.serializers import (
    deserialize_episode,
    deserialize_fiducial_points,
    serialize_episode,
    serialize_fiducial_points,
)

SCHEMA = """
CREATE TABLE edits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    recording_id INTEGER NOT NULL REFERENCES recordings (id) ON DELETE CASCADE,
    state TEXT NOT NULL CHECK (state IN ('standing', 'undone', 'dropped')),
    operator TEXT NOT NULL,
    made_at TEXT NOT NULL,
    summary TEXT NOT NULL,
    details TEXT NOT NULL,
    labels BLOB NOT NULL,
    regrouped BLOB NOT NULL
);
CREATE INDEX edits_by_recording ON edits (recording_id, state);
"""

DELETED = 255
"""The label code of a deleted beat."""
_LABEL_DTYPE = np.dtype([("time_s", "<f8"), ("code", "u1")])


@dataclass(frozen=True, eq=False)
class TimedLabels:
    """An integer code for each of a set of beat times."""

    time_s: FloatArray = field(default_factory=lambda: np.empty(0))
    code: IntArray = field(default_factory=lambda: np.empty(0, np.uint8))

    def between(self, start_s: float, end_s: float) -> TimedLabels:
        in_range = (self.time_s >= start_s) & (self.time_s <= end_s)
        return TimedLabels(self.time_s[in_range], self.code[in_range])


class BeatLabels(TimedLabels):
    """`Beat` codes, or `DELETED`."""


class PWaveLabels(TimedLabels):
    """1 for a conducted P wave, 0 for a non-conducted one, or `DELETED`."""


class TemplateGroups(TimedLabels):
    """Beats with the same code become a template of their own."""


@dataclass(frozen=True)
class MarkedEpisodes:
    episodes: tuple[Episode, ...]
    custom_name: str = ""
    """The name of a user-defined rhythm. Its episodes have the code `undetermined`."""


@dataclass(frozen=True)
class Adaptation:
    enabled: bool


@dataclass(frozen=True)
class FiducialAdjustment:
    points: FiducialPoints | None
    """The median beat's fiducial points. None restores the automatic ones."""


@dataclass(frozen=True)
class PinnedStrips:
    starts_s: list[float]
    """The starts of all the strips selected for the report."""


@dataclass(frozen=True)
class PauseThreshold:
    pause_s: float


type Change = (
    BeatLabels
    | PWaveLabels
    | TemplateGroups
    | MarkedEpisodes
    | Adaptation
    | FiducialAdjustment
    | PinnedStrips
    | PauseThreshold
)


@dataclass(frozen=True, eq=False)
class Edit:
    """One step of undo, with at most one change of each type."""

    summary: str
    changes: tuple[Change, ...]
    operator: str = ""
    made_at: datetime = field(default_factory=lambda: datetime.now().astimezone())
    id: int = 0

    def find_change[C: Change](self, change_type: type[C]) -> C | None:
        return next((change for change in self.changes if isinstance(change, change_type)), None)


def collect_changes[C: Change](edits: Iterable[Edit], change_type: type[C]) -> list[C]:
    """Return the changes of `change_type` in `edits`, in order."""
    return [change for edit in edits if (change := edit.find_change(change_type))]


def add_edit(db: Connection, recording_id: int, edit: Edit) -> Edit:
    """Save an edit, after which the undone ones can no longer be redone. Return it with its id."""
    db.execute("UPDATE edits SET state = 'dropped' WHERE recording_id = ? AND state = 'undone'", [recording_id])
    cursor = db.execute(
        "INSERT INTO edits (recording_id, state, operator, made_at, summary, details, labels, regrouped)"
        " VALUES (?, 'standing', ?, ?, ?, ?, ?, ?)",
        [
            recording_id,
            edit.operator,
            edit.made_at.isoformat(timespec="seconds"),
            edit.summary,
            _serialize_details(edit),
            _pack_labels(edit.find_change(BeatLabels)),
            _pack_labels(edit.find_change(TemplateGroups)),
        ],
    )
    return replace(edit, id=cursor.lastrowid)


def set_undone(db: Connection, edit: Edit, undone: bool) -> None:
    db.execute("UPDATE edits SET state = ? WHERE id = ?", ["undone" if undone else "standing", edit.id])


def load_edits(db: Connection, recording_id: int, undone: bool = False) -> list[Edit]:
    """Return the applied edits, or with `undone` those that can be redone, oldest first."""
    rows = db.execute(
        "SELECT id, operator, made_at, summary, details, labels, regrouped FROM edits"
        " WHERE recording_id = ? AND state = ? ORDER BY id",
        [recording_id, "undone" if undone else "standing"],
    )
    return [
        Edit(summary, tuple(_deserialize_changes(*payload)), operator, datetime.fromisoformat(made_at), edit_id)
        for edit_id, operator, made_at, summary, *payload in rows
    ]


def list_labeled_recordings(db: Connection) -> list[int]:
    """Return the ids of the recordings in which a clinician has labeled beats or episodes."""
    rows = db.execute(
        "SELECT DISTINCT recording_id FROM edits WHERE state = 'standing'"
        " AND (length(labels) OR json_array_length(details, '$.stretches')) ORDER BY 1"
    )
    return [recording_id for (recording_id,) in rows]


def _serialize_details(edit: Edit) -> str:
    details: dict[str, object] = {"stretches": [], "learning": None, "waves_s": None, "pinned_s": None}
    for change in edit.changes:
        match change:
            case PWaveLabels(time_s, code):
                details["p_waves"] = {"time_s": time_s.tolist(), "code": code.tolist()}
            case PauseThreshold(pause_s):
                details["pause_s"] = pause_s
            case MarkedEpisodes(episodes, custom_name):
                details["custom_name"] = custom_name
                details["stretches"] = [serialize_episode(episode) for episode in episodes]
            case Adaptation(enabled):
                details["learning"] = enabled
            case FiducialAdjustment(points):
                details["waves_s"] = serialize_fiducial_points(points) if points else {}
            case PinnedStrips(starts_s):
                details["pinned_s"] = starts_s
    return json.dumps(details)


def _deserialize_changes(details_json: str, labels: bytes, groups: bytes) -> Iterator[Change]:
    for change_type, blob in ((BeatLabels, labels), (TemplateGroups, groups)):
        if blob:
            packed = np.frombuffer(blob, _LABEL_DTYPE)
            yield change_type(packed["time_s"].copy(), packed["code"].copy())
    details = json.loads(details_json)
    if details["stretches"]:
        yield MarkedEpisodes(tuple(map(deserialize_episode, details["stretches"])), details.get("custom_name", ""))
    if details["learning"] is not None:
        yield Adaptation(details["learning"])
    if details["waves_s"] is not None:
        yield FiducialAdjustment(deserialize_fiducial_points(details["waves_s"]) if details["waves_s"] else None)
    if details["pinned_s"] is not None:
        yield PinnedStrips(details["pinned_s"])
    if p_waves := details.get("p_waves"):
        yield PWaveLabels(np.array(p_waves["time_s"]), np.array(p_waves["code"], np.uint8))
    if "pause_s" in details:
        yield PauseThreshold(details["pause_s"])


def _pack_labels(labels: TimedLabels | None) -> bytes:
    if labels is None:
        return b""
    packed = np.empty(len(labels.time_s), _LABEL_DTYPE)
    packed["time_s"], packed["code"] = labels.time_s, labels.code
    return packed.tobytes()
