"""Track alarm conditions per hop, and report each onset, escalation and offset."""

import numpy as np

from ecgwin.analysis.alarms.annunciation import SUPPRESSED_BY, Annunciator
from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.analysis.alarms.rules import RecentBeats, evaluate_beat_alarms
from ecgwin.analysis.detection.signal_quality import SignalQualityFrames
from ecgwin.analysis.models.layout import HOP_S
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.labels import AlarmKind, Priority
from ecgwin.core.results import Alarm
from ecgwin.dsp.rolling import compute_latch_state, compute_rolling_sum, count_since_reset

_ESCALATION_S = 30
_FAULT_HOPS, _RECOVERY_HOPS = 32, 8
_ONSET_HOP_COUNTS = {AlarmKind.LEAD_OFF: 6, AlarmKind.NO_DATA: 12, AlarmKind.NOISE: 24, AlarmKind.VF: 6}
"""How many of the last `_FAULT_HOPS` hops trigger each alarm."""
_TECHNICAL = (AlarmKind.LEAD_OFF, AlarmKind.NO_DATA, AlarmKind.NOISE)
_EVALUATION_ORDER = (*(kind for kind in AlarmKind if kind not in SUPPRESSED_BY), *SUPPRESSED_BY)


class AlarmDetector:
    def __init__(self) -> None:
        self._annunciators = {kind: Annunciator(kind) for kind in _EVALUATION_ORDER}
        self._faults = np.zeros((_FAULT_HOPS - 1, len(_ONSET_HOP_COUNTS)), np.int16)
        self._silent_hops = self._unmonitored_hops = 0
        self._silence_start_s = 0.0

    def is_active(self, kind: AlarmKind) -> bool:
        return self._annunciators[kind].alarm is not None

    def push(
        self,
        hops: SignalQualityFrames,
        ends_s: FloatArray,
        alarm_times_s: FloatArray,
        lead_off: Mask,
        beat_rows: IntArray,
        recent: RecentBeats,
        limits: AlarmLimits,
    ) -> list[Alarm]:
        """Return the alarms that changed. `beat_rows` gives the hop of each new beat, the last rows of `recent`."""
        new = slice(len(recent) - len(beat_rows), None)
        no_hops, no_event = np.zeros(len(ends_s), bool), np.full((len(ends_s), 3), np.nan)

        def map_to_hops(beat_mask: Mask) -> Mask:
            return np.bincount(beat_rows[beat_mask[new]], minlength=len(ends_s)) > 0

        conditions = self._evaluate_signal_alarms(hops, lead_off)
        events = {AlarmKind.VF: no_event.copy()}
        vf_ends_s = ends_s[hops.vf]
        events[AlarmKind.VF][hops.vf, :2] = vf_ends_s[:, None] - [_ONSET_HOP_COUNTS[AlarmKind.VF] * HOP_S, 0]

        lost = conditions[AlarmKind.LEAD_OFF] | conditions[AlarmKind.NO_DATA] | conditions[AlarmKind.VF]
        silent_s, silence = self._measure_silence(hops, ends_s, lost, beat_rows, recent.time_s[new])
        for kind, limit_s in ((AlarmKind.ASYSTOLE, limits.asystole_s), (AlarmKind.PAUSE, limits.pause_s)):
            conditions[kind], events[kind] = silent_s >= limit_s, silence

        interrupted = lost | conditions[AlarmKind.ASYSTOLE] | conditions[AlarmKind.NOISE]
        beat_conditions = evaluate_beat_alarms(recent, limits) if len(beat_rows) else {}
        for kind, annunciator in self._annunciators.items():
            rule = beat_conditions.get(kind)
            if kind in conditions or not (annunciator.is_condition_met or (rule and rule.onset[new].any())):
                continue
            # AF persists through signal loss, so it must not retrigger when the signal returns.
            onsets, offsets = no_hops, no_hops if kind == AlarmKind.AFIB else interrupted
            if rule:
                onsets, offsets = map_to_hops(rule.onset), map_to_hops(rule.offset) | offsets
                columns = np.column_stack([rule.get_event_starts_s(recent.time_s), recent.time_s, rule.bpm])[new]
                in_event = rule.event_beats[new] > 0
                events[kind] = no_event.copy()
                events[kind][beat_rows[in_event]] = columns[in_event]
            conditions[kind] = compute_latch_state(onsets, offsets, annunciator.is_condition_met)

        unmonitored = np.any([conditions[kind] for kind in _TECHNICAL], axis=0)
        unmonitored_hops = count_since_reset(unmonitored, ~unmonitored, self._unmonitored_hops)
        self._unmonitored_hops = int(unmonitored_hops[-1])
        overdue = unmonitored_hops * HOP_S >= _ESCALATION_S

        changes: list[tuple[int, Alarm]] = []
        active: dict[AlarmKind, Mask] = {}
        for kind, annunciator in self._annunciators.items():
            condition, suppressed = conditions.get(kind, no_hops), no_hops
            for higher_kind in SUPPRESSED_BY.get(kind, ()):
                suppressed = suppressed | active[higher_kind]
            enabled_condition = no_hops if kind in limits.disabled else condition
            active[kind] = annunciator.select_active_hops(hops.first, enabled_condition, suppressed)
            if annunciator.is_condition_met or condition.any():
                escalated = overdue if kind.priority == Priority.TECHNICAL else no_hops
                event = events.get(kind, no_event)
                changes += annunciator.collect_changes(condition, active[kind], escalated, event, alarm_times_s)
        return [alarm for _, alarm in sorted(changes, key=lambda change: (change[0], change[1].kind))]

    def finish(self, end_s: float) -> list[Alarm]:
        return [item.end_alarm(end_s) for _, item in sorted(self._annunciators.items()) if item.alarm]

    def _evaluate_signal_alarms(self, hops: SignalQualityFrames, lead_off: Mask) -> dict[AlarmKind, Mask]:
        faults = np.stack([hops.missing & lead_off, hops.missing & ~lead_off, hops.noisy, hops.vf], axis=1)
        rows = np.concatenate([self._faults, faults], dtype=np.int16)
        self._faults = rows[len(faults) :]
        onsets = (compute_rolling_sum(rows, _FAULT_HOPS)[-len(faults) :] >= list(_ONSET_HOP_COUNTS.values())) & faults
        offsets = compute_rolling_sum(rows, _RECOVERY_HOPS)[-len(faults) :] == 0
        return {
            kind: compute_latch_state(onsets[:, column], offsets[:, column], self.is_active(kind))
            for column, kind in enumerate(_ONSET_HOP_COUNTS)
        }

    def _measure_silence(
        self, hops: SignalQualityFrames, ends_s: FloatArray, lost: Mask, beat_rows: IntArray, beat_times_s: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return each hop's seconds of clear signal since a beat, and the start and end of that RR interval so far."""
        has_beat, until_s = np.zeros(len(ends_s), bool), ends_s.copy()
        has_beat[beat_rows], until_s[beat_rows] = True, beat_times_s
        silent_hops = count_since_reset(hops.clear & ~has_beat, has_beat | lost, self._silent_hops)
        starts_s = np.maximum.accumulate(np.append(self._silence_start_s, np.where(has_beat | lost, until_s, 0)))
        self._silent_hops, self._silence_start_s = int(silent_hops[-1]), float(starts_s[-1])
        return silent_hops * HOP_S, np.column_stack([starts_s[:-1], until_s, np.full(len(ends_s), np.nan)])
