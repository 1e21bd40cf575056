"""A bed whose signal the test supplies, so that results do not depend on timing."""

from collections import deque

import numpy as np

from ecgwin.devices.simulator import simulate_lead
from ecgwin.devices.source import Chunk, SignalSource, StreamInfo, make_gap_chunk
from ecgwin.monitoring.audio_output import AudioOutput
from ecgwin.monitoring.bed import Bed
from ecgwin.storage.patients import Patient
from tests.devices.fakes import wait_until


class FakeSource(SignalSource):
    def __init__(self):
        self.queue, self.is_idle = deque(), False

    def open(self, report):
        return StreamInfo("Example device", 360.0, calibrated=True)

    def read(self):
        self.is_idle = not self.queue
        return [self.queue.popleft() for _ in range(len(self.queue))]


class FakeAudioOutput(AudioOutput):
    beep_count = 0

    def start(self, get_audible_priority):
        pass

    def schedule_beep(self, delay_s):
        self.beep_count += 1


class BedHarness(Bed):
    @classmethod
    def add_to(cls, station):
        bed = cls(station, f"Bed {len(station.beds) + 1}")
        station.beds += (bed,)
        return bed

    def push_samples(self, samples, lead_off=False):
        """Deliver samples, or (scenario, seconds), and wait until they are analyzed."""
        if isinstance(samples, tuple):
            samples = simulate_lead(*samples).samples
        if not self.source:
            self.connect_source(FakeSource(), same_patient=True)
        source = self.source
        wait_until(lambda: source.is_idle)
        source.queue.append(make_gap_chunk(len(samples), lead_off=True) if lead_off else Chunk(samples))
        wait_until(lambda: not source.queue and source.is_idle)
        wait_until(self._is_analyzed)
        self.update_state()
        wait_until(self._is_analyzed)

    def push_flat_line(self, duration_s):
        self.push_samples(np.zeros(360 * duration_s, np.float32))

    def get_alarm_kinds(self):
        return [displayed.alarm.kind for displayed in self.get_status().alarms]

    def get_logged_kinds(self):
        return [entry.alarm.kind for entry in self.stay.alarm_log.get_entries()]

    def _is_analyzed(self):
        monitor = self.patient_monitor
        return monitor and monitor.analysis.position == monitor.signal_buffer.sample_count


def load_stored_samples(store, recording_id):
    return store.recordings.open_recording(recording_id).lead().samples[:]


def add_example_patient(store, number):
    return store.patients.add_patient(Patient(number, f"Example {number}")).id
