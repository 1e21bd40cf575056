"""The keys under which values are stored. They are part of the file formats, unlike the field names."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.core.labels import AlarmKind, Rhythm
from ecgwin.core.results import Beats, Episode, Intervals, create_episodes, infer_atrial_and_av

if TYPE_CHECKING:
    from ecgwin.analysis.delineation.fiducial_points import FiducialPoints


def serialize_alarm_limits(limits: AlarmLimits) -> dict[str, Any]:
    return {
        "extreme_brady_bpm": limits.extreme_brady_bpm,
        "brady_bpm": limits.brady_bpm,
        "tachy_bpm": limits.tachy_bpm,
        "extreme_tachy_bpm": limits.extreme_tachy_bpm,
        "vt_bpm": limits.vt_bpm,
        "vt_beats": limits.vt_beats,
        "svt_bpm": limits.svt_bpm,
        "svt_beats": limits.svt_beats,
        "pause_s": limits.pause_s,
        "asystole_s": limits.asystole_s,
        "pvc_per_minute": limits.pvc_per_minute,
    } | ({"disabled": sorted(kind.value for kind in limits.disabled)} if limits.disabled else {})


def deserialize_alarm_limits(values: Mapping[str, Any]) -> AlarmLimits:
    return AlarmLimits(
        extreme_brady_bpm=values["extreme_brady_bpm"],
        brady_bpm=values["brady_bpm"],
        tachy_bpm=values["tachy_bpm"],
        extreme_tachy_bpm=values["extreme_tachy_bpm"],
        vt_bpm=values["vt_bpm"],
        vt_beats=values["vt_beats"],
        svt_bpm=values["svt_bpm"],
        svt_beats=values["svt_beats"],
        pause_s=values["pause_s"],
        asystole_s=values["asystole_s"],
        pvc_per_minute=values["pvc_per_minute"],
        disabled=frozenset(map(AlarmKind, values.get("disabled", ()))),
    )


def serialize_intervals(intervals: Intervals) -> dict[str, float | None]:
    return {"pr": intervals.pr, "qrs": intervals.qrs, "qt": intervals.qt, "qtc": intervals.qtc}


def deserialize_intervals(values: Mapping[str, float | None]) -> Intervals:
    return Intervals(pr=values["pr"], qrs=values["qrs"], qt=values["qt"], qtc=values["qtc"])


def serialize_fiducial_points(points: FiducialPoints) -> dict[str, float | None]:
    return {
        "p_start_s": points.p_start_s,
        "p_end_s": points.p_end_s,
        "qrs_start_s": points.qrs_start_s,
        "qrs_end_s": points.qrs_end_s,
        "t_end_s": points.t_end_s,
    }


def deserialize_fiducial_points(values: Mapping[str, float | None]) -> FiducialPoints:
    # Imported here because its module loads onnxruntime, which opening the store does not need.
    from ecgwin.analysis.delineation.fiducial_points import FiducialPoints

    return FiducialPoints(
        p_start_s=values["p_start_s"],
        p_end_s=values["p_end_s"],
        qrs_start_s=values["qrs_start_s"],
        qrs_end_s=values["qrs_end_s"],
        t_end_s=values["t_end_s"],
    )


def serialize_reference_beats(beats: Beats) -> dict[str, NDArray[Any]]:
    return {"time_s": beats.time_s, "kind": beats.kind, "rhythm": beats.rhythm}


def deserialize_reference_beats(arrays: Mapping[str, NDArray[Any]]) -> Beats:
    return Beats.from_labels(arrays["time_s"], arrays["kind"], arrays["rhythm"])


def serialize_beats(beats: Beats) -> dict[str, NDArray[Any]]:
    model_outputs = {"confidence": beats.confidence, "scores": beats.scores, "features": beats.features}
    return serialize_reference_beats(beats) | model_outputs | {"atrial": beats.atrial, "av": beats.av}


def deserialize_beats(arrays: Mapping[str, NDArray[Any]]) -> Beats:
    # Release 0.1.0 stored neither column.
    atrial, av = (
        (arrays["atrial"], arrays["av"]) if "av" in arrays else infer_atrial_and_av(arrays["kind"], arrays["rhythm"])
    )
    return Beats(
        time_s=arrays["time_s"],
        kind=arrays["kind"],
        rhythm=arrays["rhythm"],
        confidence=arrays["confidence"],
        scores=arrays["scores"],
        features=arrays["features"],
        atrial=atrial,
        av=av,
    )


def serialize_episode(episode: Episode) -> tuple[int, float, float]:
    return int(episode.rhythm), episode.start_s, episode.end_s


def deserialize_episode(row: Sequence[Any]) -> Episode:
    code, start_s, end_s = row
    return Episode(Rhythm(code), start_s, end_s)


def serialize_episode_array(episodes: Sequence[Episode]) -> NDArray[Any]:
    return np.array([serialize_episode(episode) for episode in episodes], np.float64).reshape(-1, 3)


def deserialize_episode_array(rows: NDArray[Any]) -> tuple[Episode, ...]:
    return create_episodes(rows[:, 0].astype(int), rows[:, 1], rows[:, 2])
