"""Hold live P waves until the beats that they may conduct to are known."""

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.detection.signal_quality import SignalQualityFrames
from ecgwin.analysis.models.layout import HOP_SAMPLES
from ecgwin.core.array_types import FloatArray
from ecgwin.core.labels import AtrialRhythm
from ecgwin.core.results import Beats, PWaves

_DELAY_S = criteria.CONDUCTION_RANGE_S[1] + 0.15
"""A QRS peak can precede the hop in which it is detected."""
_RETAINED_BEAT_COUNT = 8


class PWaveTracker:
    def __init__(self, model_rate_hz: float) -> None:
        self._model_rate_hz = model_rate_hz
        self._beats = Beats.create_empty()
        self._pending_s: FloatArray = np.empty(0)

    def push(self, position: FloatArray, hops: SignalQualityFrames, beats: Beats) -> None:
        if len(position):
            rows = np.clip(position.astype(int) // HOP_SAMPLES - hops.first, 0, len(hops.vf) - 1)
            self._pending_s = np.concatenate([self._pending_s, position[~hops.invalid[rows]] / self._model_rate_hz])
        if len(beats):
            self._beats = Beats.concatenate_parts([self._beats[-_RETAINED_BEAT_COUNT:], beats])

    def take_final_waves(self, until_s: float) -> PWaves:
        if not (count := int(np.searchsorted(self._pending_s, until_s - _DELAY_S))):
            return PWaves.create_empty()
        waves = criteria.classify_p_waves(self._pending_s, self._beats, ())[:count]
        self._pending_s = self._pending_s[count:]
        is_fibrillating = criteria.match_codes(self._beats.atrial, (AtrialRhythm.AFIB, AtrialRhythm.AFLUTTER))
        return waves[~np.insert(is_fibrillating, 0, False)[np.searchsorted(self._beats.time_s, waves.time_s)]]
