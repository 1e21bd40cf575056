"""Stores one live recording: its samples, beats, trend, findings, alarms and event markers."""

import logging
from dataclasses import replace
from functools import partial

from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Note
from ecgwin.devices.source import get_monotonic_s
from ecgwin.monitoring.alarm_log import LoggedAlarm
from ecgwin.monitoring.live_analysis import LiveAnalysis
from ecgwin.monitoring.live_summary import LiveSummary
from ecgwin.monitoring.recording_warnings import RecordingWarnings
from ecgwin.monitoring.signal_buffer import SignalBuffer
from ecgwin.monitoring.stay import RecordingRange, Stay
from ecgwin.storage.live_results import PAGE_S
from ecgwin.storage.writer import SampleWriter

RESULT_INTERVAL_S = 10.0
"""How often beats, trend and findings are saved. An alarm saves them at once."""
_MAX_WRITE_S = 120

_log = logging.getLogger(__name__)


class Recorder:
    """Records the signal buffer from `start_index` to `end_index`, which is None while it runs.

    The signal file is written by `save_pending`, and the catalog by the stay's jobs, so that a busy catalog delays
    no sample. `error` holds the cause of the last failed save, and is empty after a successful one.
    """

    def __init__(self, stay: Stay, signal_buffer: SignalBuffer, analysis: LiveAnalysis, start_index: int) -> None:
        self.start_index = self.saved_index = start_index
        self.end_index: int | None = None
        self.error = ""
        self.saved_at_s = get_monotonic_s()
        self.is_closed = False
        self.writer: SampleWriter | None = None
        self._stay, self._store, self._signal_buffer, self._analysis = stay, stay.store, signal_buffer, analysis
        self._rate_hz = signal_buffer.stream_info.rate_hz
        self._start_s = start_index / self._rate_hz
        self._warnings = RecordingWarnings(signal_buffer, start_index)
        self._summary = LiveSummary(analysis, self._start_s)
        self._page_index, self._results_due_s = 0, 0.0
        stay.jobs.submit_job(self._create_writer)

    @property
    def duration_s(self) -> float:
        end_index = self._signal_buffer.sample_count if self.end_index is None else self.end_index
        return (end_index - self.start_index) / self._rate_hz

    def covers_time(self, time_s: float) -> bool:
        return self._start_s <= time_s and (self.end_index is None or time_s <= self.end_index / self._rate_hz)

    def stop(self) -> None:
        if self.end_index is None:
            self.end_index = self._signal_buffer.sample_count

    def add_marker(self, marker: Note) -> None:
        marker = replace(marker, time_s=marker.time_s - self._start_s)
        self._stay.jobs.submit_job(lambda: self._store.markers.add_marker(self._recording_id, marker))

    def update_alarm(self, entry: LoggedAlarm) -> None:
        self._results_due_s = 0.0
        self._stay.jobs.submit_job(partial(self._save_alarm, entry), key=entry)

    def save_pending(self, is_stream_ended: bool) -> None:
        """Write what is new, and close the recording once it is complete. A failed write is retried."""
        if self.is_closed or not (writer := self.writer):
            return
        # Read in this order, so that a stop in between cannot leave samples past the end.
        sample_count, end_index = self._signal_buffer.sample_count, self.end_index
        is_complete = end_index is not None and (not is_stream_ended or self._analysis.finished.is_set())
        try:
            self._save_samples(writer, sample_count if end_index is None else end_index)
            self._warnings.save_changes(self._submit_warnings, end_index)
            is_page_full = self._analysis.until_s - self._start_s > (self._page_index + 1) * PAGE_S
            if is_complete or is_page_full or get_monotonic_s() >= self._results_due_s:
                self._results_due_s = get_monotonic_s() + RESULT_INTERVAL_S
                self._save_results(writer, is_complete)
        except (EcgError, OSError) as error:
            self.error = str(error)
        except Exception as error:
            if not self.error:
                _log.exception("Storage failed")
            self.error = type(error).__name__
        else:
            self.error = ""
            if is_complete:
                self.close()
        self.saved_at_s = get_monotonic_s()

    def close(self) -> None:
        if self.writer and not self.is_closed:
            self._range.end_timestamp_s = self._range.start_timestamp_s + self.duration_s
            self._stay.jobs.submit_job(self.writer.close)
            self.is_closed = True

    @property
    def _recording_id(self) -> int:
        assert self.writer
        return self.writer.recording_id

    def _create_writer(self) -> None:
        stay, stream_info = self._stay, self._signal_buffer.stream_info
        writer = self._store.recordings.start_recording(
            stay.get_active_record_id(),
            stream_info.rate_hz,
            lead=stream_info.lead,
            calibrated=stream_info.calibrated,
            source=stream_info.name,
            simulated=stream_info.simulated,
            started_at=self._signal_buffer.to_datetime(self._start_s),
        )
        if not stream_info.simulated:
            stay.set_record_id(writer.patient_id)
        self._range = RecordingRange(writer.recording_id, self._signal_buffer.to_timestamp_s(self._start_s))
        stay.recordings.append(self._range)
        self.writer = writer

    def _save_samples(self, writer: SampleWriter, end_index: int) -> None:
        if self.error:
            # The writer retries its own backlog. The rest stays in the signal buffer, which holds more.
            writer.append_samples(self._signal_buffer.get_samples(0, 0))
        while (start_index := self.saved_index) < end_index:
            self.saved_index = min(end_index, start_index + round(_MAX_WRITE_S * self._rate_hz))
            self._warnings.count_lost_samples(start_index, self.saved_index)
            writer.append_samples(self._signal_buffer.get_samples(start_index, self.saved_index))

    def _submit_warnings(self, warnings: list[str]) -> None:
        job = partial(self._store.recordings.set_warnings, self._recording_id, warnings)
        self._stay.jobs.submit_job(job, key=(self, "warnings"))

    def _save_results(self, writer: SampleWriter, is_complete: bool) -> None:
        signal_buffer, until_s = self._signal_buffer, min(self._analysis.until_s, self._start_s + self.duration_s)
        for page_index in range(self._page_index, int((until_s - self._start_s) // PAGE_S) + 1):
            start_s = self._start_s + page_index * PAGE_S
            end_s = min(start_s + PAGE_S, until_s)
            beats = signal_buffer.get_beats(start_s, end_s)
            trend = self._stay.trend.get_trend(*map(signal_buffer.to_timestamp_s, (start_s, end_s)))
            writer.write_live_page(page_index, replace(beats, time_s=beats.time_s - self._start_s), trend)
            self._page_index = page_index
        if summary := self._summary.update_summary(until_s, is_complete):
            job = partial(self._store.results.save_findings, writer.recording_id, *summary)
            self._stay.jobs.submit_job(job, key=(self, "summary"))

    def _save_alarm(self, entry: LoggedAlarm) -> None:
        alarms, alarm = self._store.alarms, entry.alarm
        end_s = None if alarm.end_s is None else alarm.end_s - self._start_s
        alarm = replace(alarm, start_s=alarm.start_s - self._start_s, end_s=end_s)
        if entry.id:
            alarms.update_alarm(entry.id, alarm)
            return
        entry.id = alarms.add_alarm(None, alarm, entry.sounded_at, self._recording_id)
        # A simulation's alarm may have been handled before recording started.
        if entry.is_acknowledged:
            alarms.acknowledge_alarms([entry.id])
        if entry.note or entry.is_false:
            alarms.annotate_alarm(entry.id, entry.note, entry.is_false)
