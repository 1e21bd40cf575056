"""The edits that a clinician can make to a recording under review."""

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.delineation.fiducial_points import FiducialPoints
from ecgwin.analysis.relabeling import BEAT_MATCH_TOLERANCE_S
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import BEAT_NAMES, RHYTHM_NAMES, format_count
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.results import Episode
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.review.corrections import (
    DELETION_TOLERANCE_S,
    ResolvedLabels,
    merge_labels,
)
from ecgwin.review.stored_analysis import StoredAnalysis
from ecgwin.storage.edits import (
    DELETED,
    Adaptation,
    BeatLabels,
    Edit,
    FiducialAdjustment,
    MarkedEpisodes,
    PauseThreshold,
    PinnedStrips,
    PWaveLabels,
    TemplateGroups,
)

MAX_RHYTHM_NAME_LENGTH = 60
PAUSE_THRESHOLD_RANGE_S = (1.5, criteria.ASYSTOLE_S)
_SEARCH_RADIUS_S = 1.0


class ReviewSession(StoredAnalysis):
    """Validates and saves edits. Thread-safe.

    Beats are identified by their times in `reading`, which, unlike rows, are stable across edits.
    """

    def relabel_beats(self, times_s: FloatArray, kind: Beat) -> Edit:
        return self._save_edit(
            f"label {_format_beat_count(times_s)} as {BEAT_NAMES[kind].lower()}", _make_labels(times_s, kind)
        )

    def confirm_beats(self, times_s: FloatArray, kinds: IntArray) -> Edit:
        """Save `kinds`, the model's types of these beats, as a clinician's labels."""
        return self._save_edit(f"confirm {_format_beat_count(times_s)}", BeatLabels(times_s, kinds))

    def add_beat(self, time_s: float, kind: Beat = Beat.NORMAL) -> Edit:
        with self._edit_lock:
            self._validate_beat_time(time_s)
            return self._save_edit("add a beat", _make_labels(np.array([time_s]), kind))

    def move_beat(self, from_s: float, to_s: float, kind: Beat) -> Edit:
        with self._edit_lock:
            self._validate_beat_time(to_s, exclude_s=from_s)
            labels = BeatLabels(np.array([from_s, to_s]), np.array([DELETED, kind], np.uint8))
            return self._save_edit(f"move a beat by {1000 * (to_s - from_s):+.0f} ms", labels)

    def delete_beats(self, times_s: FloatArray) -> Edit:
        return self._save_edit(f"delete {_format_beat_count(times_s)}", _make_labels(times_s, DELETED))

    def mark_episode(self, start_s: float, end_s: float, rhythm: Rhythm | str) -> Edit:
        """Mark a time range as `rhythm`. A string names a standard rhythm, or else a user-defined one."""
        rhythm, custom_name = _parse_rhythm_name(rhythm) if isinstance(rhythm, str) else (rhythm, "")
        episode = Episode(rhythm, max(float(start_s), 0), min(float(end_s), self.original_reading.duration_s))
        if not episode.duration_s > 0:
            raise EcgError(
                f"a marked episode must end after it starts, within 0 to {self.original_reading.duration_s:.1f} s; "
                f"got {start_s:.1f} to {end_s:.1f} s"
            )
        summary = f"mark {episode.duration_s:,.1f} s as {custom_name or RHYTHM_NAMES[rhythm].lower()}"
        return self._save_edit(summary, MarkedEpisodes((episode,), custom_name))

    def add_p_wave(self, time_s: float) -> Edit:
        """Add a P wave. `criteria.classify_p_waves` decides whether it conducts."""
        with self._edit_lock:
            reading = self.reading
            self._validate_p_wave_time(time_s)
            nearby_s = reading.p_waves.time_s[np.abs(reading.p_waves.time_s - time_s) < _SEARCH_RADIUS_S]
            rows = slice(*np.searchsorted(reading.beats.time_s, [time_s, time_s + _SEARCH_RADIUS_S]))
            classified = criteria.classify_p_waves(np.union1d(nearby_s, time_s), reading.beats[rows], ())
            conducted = classified.conducted[classified.time_s == time_s].astype(np.uint8)
            return self._save_edit("add a P wave", PWaveLabels(np.array([time_s]), conducted))

    def move_p_wave(self, from_s: float, to_s: float, conducted: bool) -> Edit:
        with self._edit_lock:
            self._validate_p_wave_time(to_s, exclude_s=from_s)
            labels = PWaveLabels(np.array([from_s, to_s]), np.array([DELETED, conducted], np.uint8))
            return self._save_edit(f"move a P wave by {1000 * (to_s - from_s):+.0f} ms", labels)

    def label_p_waves(self, times_s: FloatArray, conducted: bool) -> Edit:
        summary = f"label {format_count(len(times_s), 'P wave')} as {'conducted' if conducted else 'non-conducted'}"
        return self._save_edit(summary, PWaveLabels(times_s, np.full(len(times_s), conducted, np.uint8)))

    def delete_p_waves(self, times_s: FloatArray) -> Edit:
        summary = f"delete {format_count(len(times_s), 'P wave')}"
        return self._save_edit(summary, PWaveLabels(times_s, np.full(len(times_s), DELETED, np.uint8)))

    def set_pause_threshold(self, pause_s: float) -> Edit:
        min_s, max_s = PAUSE_THRESHOLD_RANGE_S
        if not min_s <= pause_s <= max_s:
            raise EcgError(f"the pause threshold must be {min_s:g} to {max_s:g} s, got {pause_s:g} s")
        return self._save_edit(f"count pauses from {pause_s:g} s", PauseThreshold(pause_s))

    def merge_templates(self, times_s: FloatArray, kind: Beat) -> Edit:
        """Make one template, of one type, out of these beats."""
        summary = f"merge {_format_beat_count(times_s)} into one {BEAT_NAMES[kind].lower()} template"
        return self._save_edit(
            summary, _make_labels(times_s, kind), TemplateGroups(times_s, np.zeros(len(times_s), np.uint8))
        )

    def split_template(self, times_s: FloatArray, assignments: IntArray) -> Edit:
        """Split these beats into two templates by `assignments`, which are 0 or 1."""
        if not 0 < assignments.sum() < len(assignments):
            raise EcgError("these beats are too similar to split")
        return self._save_edit(
            f"split a template of {_format_beat_count(times_s)}", TemplateGroups(times_s, assignments)
        )

    def apply_reference_labels(self) -> Edit:
        """Apply the file's reference annotations as labels, and delete the beats that match none."""
        reference = self.store.results.load_reference(self.recording_id)
        if not reference or not len(reference[0]):
            raise EcgError("this recording came with no beat annotations")
        beats, episodes = reference
        current_s = self.reading.beats.time_s
        matched = find_nearest_indices(current_s, beats.time_s, BEAT_MATCH_TOLERANCE_S)
        # A matching label replaces a detected beat, but an earlier label must be deleted explicitly.
        to_delete = self.get_corrected().labeled | ~np.isin(np.arange(len(current_s)), matched)
        labels = BeatLabels(
            np.concatenate([current_s[to_delete], beats.time_s]),
            np.concatenate([np.full(to_delete.sum(), DELETED, np.uint8), beats.kind]),
        )
        marked = tuple(episode for episode in episodes if episode.rhythm != Rhythm.UNKNOWN)
        return self._save_edit("use the file's own annotations", labels, MarkedEpisodes(marked))

    def set_adaptation(self, enabled: bool) -> Edit:
        """Enable or disable reclassification of the unlabeled beats from the labeled ones."""
        return self._save_edit(f"{'start' if enabled else 'stop'} learning from this patient", Adaptation(enabled))

    def set_fiducials(self, fiducials: FiducialPoints | None) -> Edit:
        """Set the median beat's fiducial points, and so the intervals. None restores the automatic ones."""
        verb = "adjust" if fiducials else "reset"
        return self._save_edit(f"{verb} the fiducial points", FiducialAdjustment(fiducials))

    def set_pinned_strips(self, starts_s: list[float]) -> Edit:
        return self._save_edit("change the report's strips", PinnedStrips(sorted(starts_s)))

    def _validate_beat_time(self, time_s: float, exclude_s: float | None = None) -> None:
        original = self.original_reading
        if not 0 <= time_s < original.duration_s:
            raise EcgError(f"a beat's time must be 0 to {original.duration_s:.3f} s, got {time_s:.3f} s")
        start_s, end_s = time_s - _SEARCH_RADIUS_S, time_s + _SEARCH_RADIUS_S
        nearby = original.beats[slice(*np.searchsorted(original.beats.time_s, [start_s, end_s]))]
        others_s = merge_labels(nearby, ResolvedLabels.from_labels(self.edits, start_s, end_s))[0].time_s
        if np.any((np.abs(others_s - time_s) <= BEAT_MATCH_TOLERANCE_S) & (others_s != exclude_s)):
            raise EcgError(f"there is already a beat within {BEAT_MATCH_TOLERANCE_S * 1000:.0f} ms of {time_s:.3f} s")

    def _validate_p_wave_time(self, time_s: float, exclude_s: float | None = None) -> None:
        reading = self.reading
        if not 0 <= time_s < reading.duration_s:
            raise EcgError(f"a P wave's time must be 0 to {reading.duration_s:.3f} s, got {time_s:.3f} s")
        others_s = reading.p_waves.time_s
        if np.any((np.abs(others_s - time_s) <= DELETION_TOLERANCE_S) & (others_s != exclude_s)):
            raise EcgError(f"there is already a P wave within {DELETION_TOLERANCE_S * 1000:.0f} ms of {time_s:.3f} s")


def _parse_rhythm_name(text: str) -> tuple[Rhythm, str]:
    """Return the standard rhythm with this name, or `undetermined` and the user-defined name."""
    name = " ".join(text.split())
    if not 0 < len(name) <= MAX_RHYTHM_NAME_LENGTH:
        raise EcgError(f"a rhythm's name must have 1 to {MAX_RHYTHM_NAME_LENGTH} characters, got {len(name)}")
    standard = {title.casefold(): rhythm for rhythm, title in RHYTHM_NAMES.items() if rhythm != Rhythm.UNKNOWN}
    return (standard[name.casefold()], "") if name.casefold() in standard else (Rhythm.UNDETERMINED, name)


def _make_labels(times_s: FloatArray, code: int) -> BeatLabels:
    if not len(times_s) or not np.isfinite(times_s).all():
        raise EcgError("no beats are selected")
    return BeatLabels(np.array(times_s, np.float64), np.full(len(times_s), code, np.uint8))


def _format_beat_count(times_s: FloatArray) -> str:
    return "a beat" if len(times_s) == 1 else f"{len(times_s):,} beats"
