"""Feeds one signal buffer to the analyzer, and restarts the analyzer after an error."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.analysis.classification.classifier_head import ClassifierHead
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import AlarmKind, Beat, Rhythm
from ecgwin.core.results import Alarm, Episode, Intervals, Reading
from ecgwin.core.trend import CRITICAL_RHYTHMS, TREND_STEP_S
from ecgwin.devices.source import get_monotonic_s
from ecgwin.monitoring.analysis_host import AnalysisHost, Analyzers
from ecgwin.monitoring.measurements import cut_measured_range
from ecgwin.monitoring.signal_buffer import SignalBuffer
from ecgwin.monitoring.status import NO_VITALS, Vitals
from ecgwin.monitoring.trend_buffer import TrendAccumulator, TrendBuffer

if TYPE_CHECKING:
    from ecgwin.analysis.streaming import Update

STEP_S = 0.45
"""Minimum interval between pushes. It is the same for any number of beds, and so is the alarm delay."""
RESTART_DELAY_S = 1.0
STALE_S = 3.0
"""Vitals that have not been updated for this time are cleared."""
MEASUREMENT_INTERVAL_S, MEASUREMENT_WINDOW_S = 15.0, 30.0
RESULT_WINDOW_S = 600.0
"""How far back `build_result` can start."""
MAX_STEP_S, _MAX_GAP_STEP_S = 5.0, 120.0
"""Trends need short pushes even in a backlog, but a gap of hours after system sleep must be processed quickly."""
_ECG_DETECTION_LAG_S = 4.0
_RUN_ALARMS = (AlarmKind.VT, AlarmKind.SVT)
_OVERLAY_RHYTHMS = (Rhythm.VF, Rhythm.NOISE, Rhythm.UNKNOWN)

_log = logging.getLogger(__name__)
_stream_ids = count(1)


class LiveAnalysis:
    """Only the analysis thread calls `process_pending`. `error_message` stays until recovery is acknowledged."""

    def __init__(
        self, host: AnalysisHost, signal_buffer: SignalBuffer, trend: TrendBuffer, on_alarm: Callable[[Alarm], None]
    ) -> None:
        self.error_message = ""
        self.is_suspended = False
        """Whether the patient is absent, so that the trend and the findings must not call a flat line asystole."""
        self.position = 0
        self.until_s = self.ecg_end_s = 0.0
        self.ecg_start_s: float | None = None
        """Start of the ECG that is present now. `ecg_end_s` is the last time at which there was one."""
        self.analyzed_at_s = get_monotonic_s()
        self.finished = threading.Event()
        self._host, self._signal_buffer, self._on_alarm = host, signal_buffer, on_alarm
        self._trend = TrendAccumulator(signal_buffer, trend)
        self._stream_id, self._has_analyzer = next(_stream_ids), False
        self._head: ClassifierHead | None = None
        self._vitals = NO_VITALS
        self._active_alarms: dict[AlarmKind, Alarm] = {}
        self._overlays: deque[Episode] = deque()
        self._measurements: tuple[Intervals, float | None] = Intervals(), None
        self._offset_s = self._due_at_s = self._measured_s = self._measurement_start_s = 0.0

    def get_vitals(self) -> Vitals:
        return self._vitals if get_monotonic_s() - self.analyzed_at_s < STALE_S else NO_VITALS

    def acknowledge_error(self) -> None:
        if self._has_analyzer:
            self.error_message = ""

    def process_pending(self, limits: AlarmLimits, head: ClassifierHead | None, is_final: bool) -> bool:
        """Analyze new samples if they are due, and return whether more are waiting."""
        signal_buffer, now_s = self._signal_buffer, get_monotonic_s()
        if self.finished.is_set() or (now_s < self._due_at_s and not is_final):
            return False
        try:
            if head is not self._head:
                self._finish_analyzer()
            if self.position < signal_buffer.sample_count:
                if not self._has_analyzer:
                    self._create_analyzer(head)
                self._push_samples(limits)
            has_backlog = signal_buffer.sample_count - self.position > STEP_S * signal_buffer.stream_info.rate_hz
            self._due_at_s = now_s if has_backlog else now_s + STEP_S
            if is_final and self.position == signal_buffer.sample_count:
                self._finish_analyzer()
                self.finished.set()
            return has_backlog or is_final
        except Exception as error:
            if not self.error_message and not isinstance(error, EcgError):
                _log.exception("The analysis crashed")
            self.error_message = _format_error(error)
            self._clear_results()
            self._add_overlay(Rhythm.UNKNOWN, signal_buffer.end_s)
            # Skip the pending samples, which would cause the same error again.
            self.position, self._due_at_s = signal_buffer.sample_count, now_s + RESTART_DELAY_S
            return is_final

    def build_result(self, start_s: float, end_s: float) -> Reading:
        """Return the beats and episodes of a recent range, with times relative to `start_s`."""
        from ecgwin.analysis.rhythm.episodes import build_episodes

        stream_info, beats = self._signal_buffer.stream_info, self._signal_buffer.get_beats(start_s, end_s)
        overlays = [
            Episode(overlay.rhythm, overlay.start_s - start_s, overlay.end_s - start_s)
            for overlay in self._overlays.copy()
            if overlay.end_s > start_s and overlay.start_s < end_s
        ]
        beats, episodes = build_episodes(replace(beats, time_s=beats.time_s - start_s), end_s - start_s, overlays)
        gaps = tuple((item.start_s, item.end_s) for item in episodes if item.rhythm == Rhythm.UNKNOWN)
        return Reading(stream_info.lead, stream_info.rate_hz, end_s - start_s, "", beats, episodes, gaps)

    def _create_analyzer(self, head: ClassifierHead | None) -> None:
        stream_info = self._signal_buffer.stream_info
        self._host.call_method(Analyzers.open_stream, self._stream_id, stream_info, head)
        self._has_analyzer, self._head, self._offset_s = True, head, self.position / stream_info.rate_hz

    def _finish_analyzer(self) -> None:
        if self._has_analyzer:
            self._apply_update(self._host.call_method(Analyzers.finish_stream, self._stream_id))
        self._clear_results()

    def _push_samples(self, limits: AlarmLimits) -> None:
        signal_buffer, rate_hz = self._signal_buffer, self._signal_buffer.stream_info.rate_hz
        end_index = min(signal_buffer.sample_count, self.position + round(_MAX_GAP_STEP_S * rate_hz))
        if end_index - self.position > (step := round(MAX_STEP_S * rate_hz)):
            is_gap = np.isnan(signal_buffer.get_samples(self.position, end_index)).all()
            end_index = end_index if is_gap else self.position + step
        for chunk in signal_buffer.get_chunks(self.position, end_index):
            self._apply_update(self._host.call_method(Analyzers.push_chunk, self._stream_id, chunk, limits))
        self.position, self.analyzed_at_s = end_index, get_monotonic_s()

    def _apply_update(self, update: Update) -> None:
        offset_s, has_heart_rate = self._offset_s, update.heart_rate_bpm is not None
        if len(update.beats):
            self._signal_buffer.add_beats(replace(update.beats, time_s=update.beats.time_s + offset_s))
        self._add_overlay(Rhythm.UNKNOWN if self.is_suspended else update.rhythm, update.until_s + offset_s)
        for alarm in update.alarms:
            end_s = None if alarm.end_s is None else alarm.end_s + offset_s
            self._report_alarm(replace(alarm, start_s=alarm.start_s + offset_s, end_s=end_s))
            if alarm.kind in _RUN_ALARMS and alarm.extreme_bpm and (alarm.event_duration_s or 0) < TREND_STEP_S:
                self._trend.add_extreme_rate(alarm.extreme_bpm)
        self._track_ecg(has_heart_rate or update.rhythm == Rhythm.VF)
        # Beats from before the start or end of a critical rhythm do not describe the present one.
        if (update.rhythm in CRITICAL_RHYTHMS) != (self._vitals.rhythm in CRITICAL_RHYTHMS):
            self._measurements, self._measurement_start_s = (Intervals(), None), self.until_s
        if not has_heart_rate:
            self._measurements = Intervals(), None
        elif self.until_s - self._measured_s >= MEASUREMENT_INTERVAL_S:
            start_s = max(self.until_s - MEASUREMENT_WINDOW_S, self._measurement_start_s)
            beats = self._signal_buffer.get_beats(start_s, self.until_s)
            lead, beats = cut_measured_range(self._signal_buffer.get_lead(), beats)
            self._measurements = self._host.call_method(Analyzers.measure_beats, lead, beats)
            self._measured_s = self.until_s
        pvc_count = self._signal_buffer.count_beats(Beat.PVC, self.until_s - 60) if has_heart_rate else None
        self._vitals = Vitals(update.heart_rate_bpm, update.rhythm, update.quality, pvc_count, *self._measurements)
        self._trend.add_vitals(self.until_s, NO_VITALS if self.is_suspended else self._vitals)

    def _add_overlay(self, rhythm: Rhythm, until_s: float) -> None:
        """Advance `until_s`, and note the new range if its rhythm is one that the beats cannot express."""
        start_s, self.until_s, overlays = self.until_s, max(until_s, self.until_s), self._overlays
        if rhythm not in _OVERLAY_RHYTHMS:
            return
        if overlays and (overlays[-1].rhythm, overlays[-1].end_s) == (rhythm, start_s):
            overlays[-1] = Episode(rhythm, overlays[-1].start_s, self.until_s)
        else:
            overlays.append(Episode(rhythm, start_s, self.until_s))
        while overlays[0].end_s < self.until_s - 2 * RESULT_WINDOW_S:
            overlays.popleft()

    def _track_ecg(self, is_present: bool) -> None:
        if not is_present:
            self.ecg_start_s = None
            return
        if self.ecg_start_s is None:
            beats = self._signal_buffer.get_beats(self.until_s - 2 * _ECG_DETECTION_LAG_S, self.until_s)
            self.ecg_start_s = float(beats.time_s[0]) if len(beats) else max(self.until_s - _ECG_DETECTION_LAG_S, 0)
        self.ecg_end_s = self.until_s

    def _report_alarm(self, alarm: Alarm) -> None:
        self._active_alarms[alarm.kind] = alarm
        self._on_alarm(alarm)

    def _clear_results(self) -> None:
        self._has_analyzer, self._vitals = False, NO_VITALS
        for alarm in [alarm for alarm in self._active_alarms.values() if alarm.end_s is None]:
            self._report_alarm(replace(alarm, end_s=max(self._signal_buffer.end_s, alarm.start_s)))


def _format_error(error: Exception) -> str:
    if isinstance(error, EcgError):
        return f"The signal cannot be analyzed, so there are no alarms: {error}"
    return f"Analysis stopped ({type(error).__name__}) and was restarted: alarms may have been missed"
