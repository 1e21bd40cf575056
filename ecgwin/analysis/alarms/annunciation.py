"""Decide when an alarm's condition is annunciated, and measure its event."""

import math
from collections.abc import Container
from dataclasses import replace

import numpy as np

from ecgwin.analysis.models.layout import HOP_S
from ecgwin.core.array_types import FloatArray, Mask
from ecgwin.core.labels import AlarmKind, Priority
from ecgwin.core.results import Alarm
from ecgwin.dsp.rolling import count_since_reset, find_runs

SUPPRESSED_BY = {
    AlarmKind.EXTREME_BRADY: (AlarmKind.COMPLETE_BLOCK,),
    AlarmKind.EXTREME_TACHY: (AlarmKind.VT,),
    AlarmKind.PAUSE: (AlarmKind.ASYSTOLE, AlarmKind.COMPLETE_BLOCK, AlarmKind.EXTREME_BRADY),
    AlarmKind.AV_BLOCK: (AlarmKind.COMPLETE_BLOCK,),
    AlarmKind.IVR: (AlarmKind.VT, AlarmKind.COMPLETE_BLOCK),
    AlarmKind.PVC_RUN: (AlarmKind.VT,),
    AlarmKind.SVT: (AlarmKind.EXTREME_TACHY,),
    AlarmKind.BRADY: (AlarmKind.COMPLETE_BLOCK, AlarmKind.EXTREME_BRADY, AlarmKind.AV_BLOCK, AlarmKind.IVR),
    AlarmKind.TACHY: (AlarmKind.ASYSTOLE, AlarmKind.VF, AlarmKind.VT, AlarmKind.EXTREME_TACHY, AlarmKind.SVT),
    AlarmKind.BIGEMINY: (AlarmKind.VT,),
    AlarmKind.TRIGEMINY: (AlarmKind.VT, AlarmKind.BIGEMINY),
    AlarmKind.PVC_RATE: (AlarmKind.VT, AlarmKind.IVR, AlarmKind.BIGEMINY, AlarmKind.TRIGEMINY),
}
"""The higher alarms that explain each alarm. An alarm comes after those that suppress it."""
_SUPPRESSION_HOLD_S = {AlarmKind.EXTREME_TACHY: 4, AlarmKind.TACHY: 15, AlarmKind.BRADY: 10, AlarmKind.PVC_RATE: 60}
"""Suppression outlasts the higher alarm until its beats have left the lower alarm's averaging window."""
_REPEAT_INHIBIT_S = {
    **{kind: 180 for kind in AlarmKind if kind.priority == Priority.MEDIUM},
    **dict.fromkeys((AlarmKind.AFIB, AlarmKind.BIGEMINY, AlarmKind.TRIGEMINY, AlarmKind.PVC_RATE), 600),
}
"""The minimum time between two onsets. A condition that outlasts it is then annunciated."""
_WHOLE_EVENT_KINDS = (AlarmKind.PAUSE, AlarmKind.SVT)
"""Suppression prevents their onset, but does not end them, which would cut their event's duration short."""
SLOW_KINDS = (AlarmKind.COMPLETE_BLOCK, AlarmKind.EXTREME_BRADY, AlarmKind.BRADY, AlarmKind.AV_BLOCK, AlarmKind.IVR)
"""The alarms whose extreme rate is their lowest."""


def is_suppressed(kind: AlarmKind, active_kinds: Container[AlarmKind]) -> bool:
    return any(higher_kind in active_kinds for higher_kind in SUPPRESSED_BY.get(kind, ()))


class Annunciator:
    """The state of one alarm kind. Arrays have one row per hop."""

    def __init__(self, kind: AlarmKind) -> None:
        self._kind = kind
        self.alarm: Alarm | None = None
        self.is_condition_met = False
        self._hold_hops = round(_SUPPRESSION_HOLD_S.get(kind, 0) / HOP_S)
        self._hops_since_suppression = self._hold_hops + 1
        self._inhibited_until_hop = 0
        # With these signs, the event's start, end and extreme rate are all running maxima.
        self._signs = np.array([-1, 1, -1 if kind in SLOW_KINDS else 1])
        self._event = np.full(3, np.nan)

    def select_active_hops(self, first_hop: int, condition: Mask, suppressed: Mask) -> Mask:
        """Return where `condition` is annunciated, after suppression and the repeat inhibit time."""
        if self._hold_hops:
            hop_counts = count_since_reset(~suppressed, suppressed, self._hops_since_suppression)
            self._hops_since_suppression, suppressed = int(hop_counts[-1]), hop_counts <= self._hold_hops
        active = condition & ~suppressed
        runs = condition if self._kind in _WHOLE_EVENT_KINDS else active
        if self._kind in _REPEAT_INHIBIT_S and runs.any():
            for start, stop in find_runs(runs).tolist():
                onset = start
                if start or self.alarm is None:
                    onset = min(max(start, self._inhibited_until_hop - first_hop), stop)
                    onset += int(np.append(active[onset:stop], True).argmax())
                    if onset < stop:
                        self._inhibited_until_hop = first_hop + onset + round(_REPEAT_INHIBIT_S[self._kind] / HOP_S)
                active[start:onset], active[onset:stop] = False, True
        return active

    def collect_changes(
        self, condition: Mask, active: Mask, escalated: Mask, event: FloatArray, time_s: FloatArray
    ) -> list[tuple[int, Alarm]]:
        """Return each change with its row. `event` has columns of the event's start, end and rate, or NaN."""
        event = self._accumulate_event(condition, event)
        level = active.astype(np.int8) + (active & escalated)
        level_before = 0 if self.alarm is None else 1 + (self.alarm.priority != self._kind.priority)
        changes = []
        for row in np.flatnonzero(np.diff(level, prepend=level_before)).tolist():
            if level[row]:
                priority = self._kind.priority if level[row] == 1 else Priority.MEDIUM
                self.alarm = Alarm(self._kind, priority, self.alarm.start_s if self.alarm else float(time_s[row]))
                changes.append((row, self.alarm))
            else:
                changes.append((row, self.end_alarm(float(time_s[row]), event[row])))
        return changes

    def end_alarm(self, end_s: float, event: FloatArray | None = None) -> Alarm:
        assert self.alarm is not None
        first_s, last_s, bpm = (self._signs * (self._event if event is None else event)).tolist()
        duration_s, extreme_bpm = (None if math.isnan(value) else value for value in (last_s - first_s, bpm))
        ended, self.alarm = replace(self.alarm, end_s=end_s, event_duration_s=duration_s, extreme_bpm=extreme_bpm), None
        return ended

    def _accumulate_event(self, condition: Mask, event: FloatArray) -> FloatArray:
        rows = np.vstack([self._event, event * self._signs])
        # The hop that ends a condition counts too: it holds the beat that ends a pause.
        for start, stop in find_runs(np.append(self.is_condition_met, condition)).tolist():
            rows[start : stop + 1] = np.fmax.accumulate(rows[start : stop + 1])
        self._event, self.is_condition_met = rows[-1], bool(condition[-1])
        return rows[1:]
