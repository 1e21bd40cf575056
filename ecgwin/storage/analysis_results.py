"""Stored analysis results, and the reference annotations imported with a file.

A clinician's labels are stored separately, in `edits`, so that reanalysis preserves them.
"""

import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecgwin.analysis.urgency import find_urgent_finding
from ecgwin.core.array_types import FloatArray
from ecgwin.core.labels import AlarmKind, Priority
from ecgwin.core.results import Alarm, Beats, Episode, PWaves, Reading
from ecgwin.storage import serializers
from ecgwin.storage.database import CorruptDataError, Database, StorageError
from ecgwin.storage.result_arrays import read_result, write_result
from ecgwin.storage.signal_files import SignalFileManager

_PROGRAM_ROLE, _REFERENCE_ROLE = "program", "reference"
_FEATURES_ROLE, _WAVEFORMS_ROLE = "features", "waveforms"
"""Large per-beat arrays, stored apart from their result so that it loads without them."""
# Lookup tables: calling the enums for each alarm would slow the loading of a long recording.
_ALARM_KINDS, _PRIORITIES = {each.value: each for each in AlarmKind}, {each.value: each for each in Priority}
COVERAGE_TOLERANCE_S = 2.0
"""A result this much shorter than its lead was computed while the recording was still running."""


class AnalysisResultRepository:
    def __init__(self, db: Database, files: SignalFileManager) -> None:
        self._db = db
        self._files = files

    def save_result(self, recording_id: int, result: Reading) -> None:
        """Save a lead's analysis result, replacing any earlier one."""
        description = {
            "lead": result.lead,
            "rate_hz": result.rate_hz,
            "duration_s": result.duration_s,
            "model": result.model,
            "alarms": [
                [alarm.kind, alarm.priority, alarm.start_s, alarm.end_s, alarm.event_duration_s, alarm.extreme_bpm]
                for alarm in result.alarms
            ],
            "intervals_ms": serializers.serialize_intervals(result.intervals_ms),
            "leads": result.leads,
            "calibrated": bool(result.calibrated),
            "st_mv": dict(result.st_mv),
            "axis_deg": result.axis_deg,
            "preexcitation": bool(result.preexcitation),
            "predates_av_block": result.predates_av_block,
        }
        arrays = serializers.serialize_beats(result.beats)
        arrays["episodes"] = serializers.serialize_episode_array(result.episodes)
        arrays["gaps"] = np.array(result.gaps, np.float64).reshape(-1, 2)
        arrays["p_time_s"], arrays["p_conducted"] = result.p_waves.time_s, result.p_waves.conducted
        # First, so that a crash cannot leave a new result under a report that looks current.
        self._db.execute_sql("UPDATE studies SET revision = revision + 1 WHERE recording_id = ?", (recording_id,))
        features = {"features": arrays.pop("features")}
        with closing(self._files.open(recording_id)) as file, file.begin_transaction():
            write_result(file, _PROGRAM_ROLE, result.lead, json.dumps(description, default=float), arrays)
            write_result(file, _FEATURES_ROLE, result.lead, _compute_fingerprint(result), features)
        self.save_summary(recording_id, result)

    def load_result(self, recording_id: int, lead: str | None = None, with_features: bool = True) -> Reading | None:
        """Return the result for `lead`, or by default the last one saved. A damaged one counts as absent.

        Without `with_features`, `beats.features`, three quarters of a result's size, may have no columns.
        """
        stored = None
        with closing(self._files.open(recording_id)) as file, suppress(CorruptDataError):
            stored = read_result(file, _PROGRAM_ROLE, lead)
        if stored is None:
            return None
        description, arrays = json.loads(stored[0]), stored[1]
        # Release 0.1.0 stored the features with the other arrays.
        features = arrays.setdefault("features", np.empty((len(arrays["time_s"]), 0), np.float16))
        result = Reading(
            lead=description["lead"],
            rate_hz=description["rate_hz"],
            duration_s=description["duration_s"],
            model=description["model"],
            beats=serializers.deserialize_beats(arrays),
            episodes=serializers.deserialize_episode_array(arrays["episodes"]),
            gaps=tuple(map(tuple, arrays["gaps"].tolist())),
            alarms=tuple(
                Alarm(_ALARM_KINDS[kind], _PRIORITIES[priority], *measurements)
                for kind, priority, *measurements in description["alarms"]
            ),
            intervals_ms=serializers.deserialize_intervals(description["intervals_ms"]),
            # Release 0.1.0 stored none of the following.
            p_waves=PWaves(arrays["p_time_s"], arrays["p_conducted"])
            if "p_time_s" in arrays
            else PWaves.create_empty(),
            leads=tuple(description.get("leads", ())),
            calibrated=description.get("calibrated", False),
            st_mv=description.get("st_mv", {}),
            axis_deg=description.get("axis_deg"),
            preexcitation=description.get("preexcitation", False),
            predates_av_block=description.get("predates_av_block", True),
        )
        if not with_features or features.shape[1]:
            return result
        separate = self._load_beat_arrays(recording_id, _FEATURES_ROLE, result)
        return replace(result, beats=replace(result.beats, features=separate["features"])) if separate else None

    def load_features(self, recording_id: int, result: Reading) -> FloatArray:
        """Return the `beats.features` that `load_result` left out of `result`."""
        if not (arrays := self._load_beat_arrays(recording_id, _FEATURES_ROLE, result)):
            raise StorageError(f"the analysis of recording {recording_id} is damaged or was replaced; analyze it again")
        return arrays["features"]

    def save_waveforms(self, recording_id: int, result: Reading, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Cache the waveforms of the beats of `result`, replacing those of any other result."""
        with closing(self._files.open(recording_id)) as file, file.begin_transaction() as connection:
            connection.execute("DELETE FROM readings WHERE role = ?", (_WAVEFORMS_ROLE,))
            write_result(file, _WAVEFORMS_ROLE, result.lead, _compute_fingerprint(result), arrays)

    def load_waveforms(self, recording_id: int, result: Reading) -> dict[str, NDArray[Any]] | None:
        return self._load_beat_arrays(recording_id, _WAVEFORMS_ROLE, result)

    def _load_beat_arrays(self, recording_id: int, role: str, result: Reading) -> dict[str, NDArray[Any]] | None:
        """Return None if the arrays are absent, are damaged or belong to another result."""
        with closing(self._files.open(recording_id)) as file, suppress(CorruptDataError):
            stored = read_result(file, role, result.lead)
            if stored and stored[0] == _compute_fingerprint(result):
                return stored[1]
        return None

    def save_summary(self, recording_id: int, result: Reading) -> None:
        """Store the result's findings for the patient's timeline and the worklist."""
        from ecgwin.analysis.summary import findings, mean_hr_bpm

        labels = findings(result)
        urgent_finding = find_urgent_finding(result, labels)
        self.save_findings(recording_id, labels, urgent_finding, len(result.beats), mean_hr_bpm(result))

    def save_findings(
        self, recording_id: int, labels: list[str], urgent_finding: str, beat_count: int, mean_bpm: float | None
    ) -> None:
        summary = {"findings": labels, "beat_count": beat_count, "mean_hr_bpm": mean_bpm}
        with self._db.begin_transaction() as connection:
            connection.execute(
                "UPDATE recordings SET summary = ? WHERE id = ?", (json.dumps(summary, default=float), recording_id)
            )
            connection.execute(
                "UPDATE studies SET urgent_finding = ? WHERE recording_id = ?", (urgent_finding, recording_id)
            )

    def save_reference(self, recording_id: int, beats: Beats, episodes: Sequence[Episode]) -> None:
        arrays = serializers.serialize_reference_beats(beats)
        arrays["episodes"] = serializers.serialize_episode_array(episodes)
        with closing(self._files.open(recording_id)) as file:
            write_result(file, _REFERENCE_ROLE, "", "{}", arrays)

    def load_reference(self, recording_id: int) -> tuple[Beats, tuple[Episode, ...]] | None:
        """Return the annotations that were imported with a recording."""
        with closing(self._files.open(recording_id)) as file:
            stored = read_result(file, _REFERENCE_ROLE)
        if stored is None:
            return None
        arrays = stored[1]
        beats = serializers.deserialize_reference_beats(arrays)
        return beats, serializers.deserialize_episode_array(arrays["episodes"])


def _compute_fingerprint(result: Reading) -> str:
    """Return the JSON description that ties separately stored arrays to their result."""
    beat_times_checksum = zlib.crc32(result.beats.time_s.tobytes())
    return json.dumps({"model": result.model, "leads": result.leads, "beat_times": beat_times_checksum})
