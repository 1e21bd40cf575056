"""The alarms of a monitored recording, from both the bedside log and its later analysis."""

from collections.abc import Sequence

import numpy as np

from ecgwin.analysis.holter import HolterSummary
from ecgwin.core.labels import AV_BLOCK_RHYTHMS, AlarmKind, Rhythm
from ecgwin.core.results import Alarm

ALARM_MATCH_TOLERANCE_S = 5
_MAX_ALARM_DELAY_S = 15
_ALARM_RHYTHMS = {
    AlarmKind.ASYSTOLE: (Rhythm.ASYSTOLE,),
    AlarmKind.VF: (Rhythm.VF,),
    AlarmKind.VT: (Rhythm.VT, Rhythm.VF),
    AlarmKind.PVC_RUN: (Rhythm.VT, Rhythm.IVR),
    AlarmKind.IVR: (Rhythm.IVR,),
    AlarmKind.COMPLETE_BLOCK: (Rhythm.AV_BLOCK_3,),
    AlarmKind.AV_BLOCK: tuple(AV_BLOCK_RHYTHMS.values()),
    AlarmKind.AFIB: (Rhythm.AFIB, Rhythm.AFLUTTER),
    AlarmKind.SVT: (Rhythm.SVT,),
    AlarmKind.BIGEMINY: (Rhythm.BIGEMINY,),
    AlarmKind.TRIGEMINY: (Rhythm.TRIGEMINY,),
}


def merge_logged_alarms(analyzed: Sequence[Alarm], logged: Sequence[Alarm]) -> tuple[Alarm, ...]:
    """Return the logged alarms and those analyzed ones that are not the same event, in time order."""
    logged_keys = {
        (alarm.kind, round(alarm.start_s) + offset_s)
        for alarm in logged
        for offset_s in range(-ALARM_MATCH_TOLERANCE_S, ALARM_MATCH_TOLERANCE_S + 1)
    }
    others = [alarm for alarm in analyzed if (alarm.kind, round(alarm.start_s)) not in logged_keys]
    return tuple(sorted([*logged, *others], key=lambda alarm: alarm.start_s))


def lacks_episode(kind: AlarmKind, start_s: float, end_s: float, holter: HolterSummary) -> bool:
    """Return whether an alarm names a rhythm that the corrected result does not have at its time.

    Alarms come from the causal pass on one lead, which has neither later beats nor a clinician's corrections.
    """
    if kind not in _ALARM_RHYTHMS:
        return False
    ranges_s = np.concatenate([holter.episode_ranges_s[rhythm] for rhythm in _ALARM_RHYTHMS[kind]])
    return not np.any((ranges_s[:, 0] <= end_s) & (ranges_s[:, 1] >= start_s - _MAX_ALARM_DELAY_S))
