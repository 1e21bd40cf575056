"""One stay on one stream. A new patient or a new connection gets a new instance, so no state carries over."""

import threading
from collections.abc import Callable
from dataclasses import replace

from ecgwin.analysis.alarms.annunciation import is_suppressed
from ecgwin.core.labels import AlarmKind, Priority
from ecgwin.core.recording import Note
from ecgwin.core.results import Alarm
from ecgwin.devices.source import StreamInfo, get_monotonic_s
from ecgwin.monitoring.alarm_log import LoggedAlarm
from ecgwin.monitoring.analysis_host import AnalysisHost
from ecgwin.monitoring.live_analysis import LiveAnalysis
from ecgwin.monitoring.recorder import Recorder
from ecgwin.monitoring.signal_buffer import SignalBuffer
from ecgwin.monitoring.status import Fault, FaultKind
from ecgwin.monitoring.stay import Stay

STALL_TIMEOUT_S = 10.0
PRE_RECORD_S = 300
"""A simulation or replay is recorded on request, beginning this long before it."""
MIN_ECG_S, MIN_ABSENCE_S = 4.0, 5.0
"""An ECG has appeared, or gone, once it has been present or absent for this time."""
_MAX_BACKLOG_S = 60.0


class PatientMonitor:
    """`request_work` wakes the station's threads."""

    def __init__(
        self, stay: Stay, stream_info: StreamInfo, host: AnalysisHost, request_work: Callable[[], None]
    ) -> None:
        self.stay = stay
        self.signal_buffer = SignalBuffer(stream_info)
        self.analysis = LiveAnalysis(host, self.signal_buffer, stay.trend, self._on_alarm)
        self.recorders: list[Recorder] = []
        self.is_ended = False
        self._request_work = request_work
        self._lock = threading.RLock()
        self._conditions: dict[AlarmKind, Alarm] = {}
        """The active alarm conditions, whether or not alarms are suspended."""
        self._entries: dict[AlarmKind, LoggedAlarm] = {}
        self._resumed_s = self._ignore_ecg_until_s = 0.0

    @property
    def is_finished(self) -> bool:
        return self.analysis.finished.is_set() and all(recorder.is_closed for recorder in self.recorders)

    @property
    def active_recorder(self) -> Recorder | None:
        return self.recorders[-1] if self.recorders and self.recorders[-1].end_index is None else None

    def start_recording(self) -> None:
        """Start recording, including up to `PRE_RECORD_S` of signal that no earlier recording covers."""
        signal_buffer = self.signal_buffer
        with self._lock:
            if self.active_recorder or self.is_ended:
                return
            previous_end_index = (self.recorders[-1].end_index or 0) if self.recorders else 0
            start_index = signal_buffer.sample_count - round(PRE_RECORD_S * signal_buffer.stream_info.rate_hz)
            recorder = Recorder(self.stay, signal_buffer, self.analysis, max(start_index, previous_end_index))
            self.recorders.append(recorder)
            for marker in signal_buffer.get_markers():
                if recorder.covers_time(marker.time_s):
                    recorder.add_marker(marker)
            for entry in reversed(self.stay.alarm_log.get_entries()):
                is_own = entry.sounded_at == signal_buffer.to_datetime(entry.alarm.start_s)
                if is_own and not entry.id and recorder.covers_time(entry.alarm.start_s):
                    recorder.update_alarm(entry)
        self._request_work()

    def stop_recording(self) -> None:
        if recorder := self.active_recorder:
            recorder.stop()
            self._request_work()

    def add_marker(self, text: str, time_s: float | None = None) -> None:
        marker = Note(self.signal_buffer.end_s if time_s is None else time_s, text)
        with self._lock:
            self.signal_buffer.add_marker(marker)
            self.stay.markers.append(Note(self.signal_buffer.to_timestamp_s(marker.time_s), text))
            if recorder := self._find_recorder(marker.time_s):
                recorder.add_marker(marker)

    def suspend_alarms(self, ignore_ecg_s: float) -> None:
        """End the active alarms, and raise none. An ECG that is still present is ignored for `ignore_ecg_s`."""
        with self._lock:
            end_s = self.signal_buffer.end_s
            for entry in list(self._entries.values()):
                self._publish_alarm(replace(entry.alarm, end_s=max(end_s, entry.alarm.start_s)))
            self.analysis.is_suspended, self._ignore_ecg_until_s = True, end_s + ignore_ecg_s

    def resume_alarms(self) -> None:
        """Raise the alarms whose conditions are active, as of now."""
        with self._lock:
            if self.analysis.is_suspended:
                self.analysis.is_suspended, self._resumed_s = False, self.signal_buffer.end_s
                for alarm in self._conditions.values():
                    if not is_suppressed(alarm.kind, self._conditions):
                        self._publish_alarm(alarm)

    def detect_new_ecg(self) -> bool:
        """Return whether an ECG has appeared since alarms were suspended."""
        analysis = self.analysis
        if analysis.until_s - analysis.ecg_end_s >= MIN_ABSENCE_S:
            self._ignore_ecg_until_s = 0.0
        if self.is_ended or analysis.ecg_start_s is None or analysis.until_s < self._ignore_ecg_until_s:
            return False
        return analysis.until_s - analysis.ecg_start_s >= MIN_ECG_S

    def has_backlog(self, is_paced: bool) -> bool:
        """Return whether the source should wait for analysis or storage. It never waits for one that has failed.

        A device cannot wait for a stalled one either. A paced source must, or it would overwrite unsaved samples.
        """
        min_index = self.signal_buffer.sample_count - _MAX_BACKLOG_S * self.signal_buffer.stream_info.rate_hz
        analysis, recorder = self.analysis, self.active_recorder
        if analysis.position < min_index and not analysis.error_message:
            return is_paced or not self._is_stalled(analysis.analyzed_at_s)
        if recorder and recorder.saved_index < min_index and not self._get_storage_error():
            self._request_work()
            return is_paced or not self._is_stalled(recorder.saved_at_s)
        return False

    def save_pending(self) -> None:
        """Write the signal files, and raise or end the storage alarm."""
        for recorder in self.recorders:
            recorder.save_pending(self.is_ended)
        alarm, end_s = self._conditions.get(AlarmKind.STORAGE), self.signal_buffer.end_s
        is_failing = bool(self._get_storage_error()) and not self.is_ended
        if is_failing and not alarm:
            self._on_alarm(Alarm(AlarmKind.STORAGE, Priority.TECHNICAL, end_s))
        elif alarm and not is_failing:
            self._on_alarm(replace(alarm, end_s=end_s))

    def get_faults(self) -> list[Fault]:
        faults = []
        if self.analysis.error_message:
            faults.append(Fault(FaultKind.ANALYSIS, self.analysis.error_message))
        elif self._is_stalled(self.analysis.analyzed_at_s):
            faults.append(Fault(FaultKind.ANALYSIS, "Analysis is not running: the patient is not being monitored"))
        if error := self._get_storage_error():
            faults.append(Fault(FaultKind.STORAGE, f"Not saving: {error}"))
        elif (recorder := self.active_recorder) and self._is_stalled(recorder.saved_at_s):
            faults.append(Fault(FaultKind.STORAGE_STALLED, "The disk is not responding: the recording is not saved"))
        return faults

    def end_stream(self) -> None:
        """Note that no more samples will arrive. The station's threads then analyze and store the rest."""
        with self._lock:
            if recorder := self.active_recorder:
                recorder.stop()
            self.is_ended = True
        self._request_work()

    def _get_storage_error(self) -> str:
        return next((recorder.error for recorder in self.recorders if recorder.error), self.stay.jobs.error)

    def _is_stalled(self, since_s: float) -> bool:
        return not self.is_ended and get_monotonic_s() - since_s > STALL_TIMEOUT_S

    def _find_recorder(self, time_s: float) -> Recorder | None:
        return next((recorder for recorder in self.recorders if recorder.covers_time(time_s)), None)

    def _on_alarm(self, alarm: Alarm) -> None:
        with self._lock:
            self._conditions[alarm.kind] = alarm
            if alarm.end_s is not None:
                del self._conditions[alarm.kind]
            if not self.analysis.is_suspended and (alarm.end_s is None or alarm.kind in self._entries):
                self._publish_alarm(alarm)

    def _publish_alarm(self, alarm: Alarm) -> None:
        stay, signal_buffer, entry = self.stay, self.signal_buffer, self._entries.pop(alarm.kind, None)
        start_s = max(alarm.start_s, self._resumed_s)
        alarm = replace(alarm, start_s=start_s, end_s=None if alarm.end_s is None else max(alarm.end_s, start_s))
        if entry:
            entry.alarm, entry.is_active = alarm, alarm.end_s is None
            stay.alarm_log.revision += 1
        else:
            entry = LoggedAlarm(alarm, signal_buffer.to_datetime(start_s), is_active=alarm.end_s is None)
            stay.alarm_log.add_entry(entry)
        if entry.is_active:
            self._entries[alarm.kind] = entry
        # Timestamps keep the alarms of this stream apart from those of the stay's earlier streams.
        end_timestamp_s = None if alarm.end_s is None else signal_buffer.to_timestamp_s(alarm.end_s)
        stay.alarm_manager.update_alarm(replace(alarm, start_s=entry.sounded_at.timestamp(), end_s=end_timestamp_s))
        if recorder := self._find_recorder(start_s):
            recorder.update_alarm(entry)
