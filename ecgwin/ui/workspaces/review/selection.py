"""The cursor position in the recording, and the beats that a label applies to."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QObject, Signal

from ecgwin.analysis.relabeling import BEAT_MATCH_TOLERANCE_S
from ecgwin.core.array_types import FloatArray
from ecgwin.core.labels import Beat
from ecgwin.core.results import PWaves
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.ui.workspaces.review.controller import ReviewController

_NEIGHBORS_S = 5.0


@dataclass(frozen=True, eq=False)
class BeatGroup:
    """Beats selected together. `source` is the view that selected them; `name` follows `12 beats`."""

    source: object
    name: str
    time_s: FloatArray


class BeatSelection(QObject):
    """The cursor, on a beat or between beats, and a group that persists while its beats are visited."""

    changed = Signal()
    cursor_moved = Signal()
    """Emitted when the cursor moves and views should scroll to it."""

    def __init__(self, controller: ReviewController) -> None:
        super().__init__(controller)
        self._controller = controller
        self._beat_times_s = controller.snapshot.beats.time_s
        self.cursor_s = 0.0
        self.on_beat = False
        self.group: BeatGroup | None = None
        self.targets_group = False
        """Whether a label applies to the whole group, rather than to the beat at the cursor."""
        self.segment: tuple[float, float] | None = None
        """The caliper times in seconds: the fixed one, then the active one."""
        self._segment_start_s: float | None = None
        controller.snapshot_changed.connect(self._drop_removed_beats)

    @property
    def targets_s(self) -> FloatArray:
        if self.targets_group and self.group:
            return self.group.time_s
        return np.array([self.cursor_s] if self.on_beat else [])

    @property
    def kind(self) -> Beat | None:
        """The type of the beat at the cursor."""
        beats = self._controller.get_beats_between(self.cursor_s, self.cursor_s + 1e-6)[0]
        return Beat(beats.kind[0]) if len(beats) else None

    @property
    def p_waves(self) -> PWaves:
        """The P waves between the calipers, or the one at the cursor."""
        start_s, end_s = sorted(self.segment or (self.cursor_s, self.cursor_s))
        return self._controller.snapshot.find_p_waves(start_s, end_s)

    @property
    def on_p_wave(self) -> bool:
        return not self.on_beat and not self.segment and len(self.p_waves) > 0

    def move_to_adjacent_p_wave(self, direction: int) -> None:
        times_s = self._controller.snapshot.reading.p_waves.time_s
        if (time_s := _find_adjacent_time(times_s, self.cursor_s, direction)) is not None:
            self.move_cursor(time_s, 0)

    def move_cursor(self, time_s: float, tolerance_s: float = BEAT_MATCH_TOLERANCE_S, reveal: bool = True) -> None:
        """Move the cursor to `time_s`, snapping to a beat within `tolerance_s`."""
        if self.segment:
            self.segment = self.group = None
        self.targets_group = False
        self._set_cursor(time_s, tolerance_s, reveal)

    def move_to_adjacent_beat(self, direction: int) -> None:
        if (time_s := self.find_adjacent_beat(direction)) is not None:
            self.move_cursor(time_s)

    def move_to_similar_beat(self, direction: int) -> None:
        """Go to the group's next beat, or with no group to the next beat of the same type."""
        kind = self.kind
        if self.group:
            candidate_times_s = self.group.time_s
        else:
            candidate_times_s = self._beat_times_s[self._controller.snapshot.beats.kind == (kind or Beat.NORMAL)]
        time_s = (
            self.cursor_s
            if self.targets_group and self.on_beat
            else _find_adjacent_time(candidate_times_s, self.cursor_s, direction)
        )
        if time_s is not None:
            self.targets_group = False
            self._set_cursor(time_s)

    def find_adjacent_beat(self, direction: int) -> float | None:
        nearby_beats = self._controller.get_beats_between(self.cursor_s - _NEIGHBORS_S, self.cursor_s + _NEIGHBORS_S)[0]
        time_s = _find_adjacent_time(nearby_beats.time_s, self.cursor_s, direction)
        return _find_adjacent_time(self._beat_times_s, self.cursor_s, direction) if time_s is None else time_s

    def select_group(self, group: BeatGroup, reveal: bool = True) -> None:
        self.segment = None
        self.group, self.targets_group = (group, True) if len(group.time_s) else (None, False)
        if reveal and self.group and find_nearest_indices(group.time_s, np.array([self.cursor_s]), 0)[0] < 0:
            self._set_cursor(float(group.time_s[len(group.time_s) // 2]))
        else:
            self.changed.emit()

    def select_whole_group(self) -> None:
        self.targets_group = self.group is not None
        self.changed.emit()

    def select_segment(self, from_s: float, to_s: float, reveal: bool = False) -> None:
        """Set the calipers, which also selects the beats between them."""
        duration_s = self._controller.snapshot.reading.duration_s
        from_s, to_s = np.clip([from_s, to_s], 0, duration_s).tolist()
        inside_s = self._beat_times_s[self._controller.snapshot.find_beat_rows(*sorted((from_s, to_s)))]
        self.segment, self.group, self.targets_group = (
            (from_s, to_s),
            BeatGroup(self, "in the segment", inside_s),
            True,
        )
        self._set_cursor(to_s, 0, reveal)

    def extend_segment(self, time_s: float | None, reveal: bool = True) -> None:
        """Move the active caliper to `time_s`. Without calipers, the fixed one starts at the cursor."""
        if time_s is not None:
            self.select_segment(self.segment[0] if self.segment else self.cursor_s, time_s, reveal)

    def switch_active_caliper(self) -> None:
        if self.segment:
            self.select_segment(*self.segment[::-1], reveal=True)

    def start_segment(self) -> None:
        self._segment_start_s = self.cursor_s
        self._controller.context.notify(
            f"The segment starts at {self._controller.format_time(self.cursor_s)}. Go to its end and press O."
        )

    def end_segment(self) -> None:
        if self._segment_start_s is None:
            self._controller.context.notify("First go to where the segment starts, and press I.")
        else:
            self.select_segment(self._segment_start_s, self.cursor_s)

    def clear_selection(self) -> None:
        self.segment = self.group = None
        self.targets_group = False
        self.changed.emit()

    def _set_cursor(self, time_s: float, tolerance_s: float = BEAT_MATCH_TOLERANCE_S, reveal: bool = True) -> None:
        time_s = min(max(time_s, 0), self._controller.snapshot.reading.duration_s)
        nearby_times_s = self._controller.get_beats_between(time_s - tolerance_s - 1, time_s + tolerance_s + 1)[
            0
        ].time_s
        row = find_nearest_indices(nearby_times_s, np.array([time_s]), tolerance_s)[0]
        self.on_beat = bool(row >= 0)
        self.cursor_s = float(nearby_times_s[row]) if self.on_beat else time_s
        if reveal:
            self.cursor_moved.emit()
        self.changed.emit()

    def _drop_removed_beats(self) -> None:
        """Drop deleted beats from the selection, because labeling one would recreate it."""
        previous_times_s, self._beat_times_s = self._beat_times_s, self._controller.snapshot.beats.time_s
        if self.group and not np.array_equal(previous_times_s, self._beat_times_s):
            remaining_times_s = self.group.time_s[find_nearest_indices(self._beat_times_s, self.group.time_s, 0) >= 0]
            self.group = (
                BeatGroup(self.group.source, self.group.name, remaining_times_s) if len(remaining_times_s) else None
            )
        self._set_cursor(self.cursor_s, 0 if self.segment or not self.on_beat else BEAT_MATCH_TOLERANCE_S, reveal=False)


def _find_adjacent_time(times_s: FloatArray, time_s: float, direction: int) -> float | None:
    row = np.searchsorted(times_s, time_s, "right") if direction > 0 else np.searchsorted(times_s, time_s) - 1
    return float(times_s[row]) if 0 <= row < len(times_s) else None
