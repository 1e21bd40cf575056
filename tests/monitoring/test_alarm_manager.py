from dataclasses import replace

import numpy as np
import pytest

from ecgwin.core.formatting import ALARM_NAMES
from ecgwin.core.labels import AlarmKind, Priority
from ecgwin.core.results import Alarm
from ecgwin.monitoring import tones
from ecgwin.monitoring.alarm_manager import AlarmManager, AudioPause


class AlarmHarness(AlarmManager):
    def __init__(self):
        self.now_s = 0.0
        self.audio_pause = AudioPause(lambda: self.now_s)
        super().__init__(self.audio_pause, lambda: self.now_s)

    def start_alarm(self, kind):
        self.update_alarm(alarm := Alarm(AlarmKind(kind), AlarmKind(kind).priority, self.now_s))
        return alarm

    def end_alarm(self, alarm):
        self.update_alarm(replace(alarm, end_s=self.now_s))

    def get_kinds(self):
        return [displayed.alarm.kind for displayed in self.get_visible_alarms()]


@pytest.fixture
def alarm_manager():
    return AlarmHarness()


def test_high_alarm_latches_until_acknowledged(alarm_manager):
    alarm_manager.end_alarm(alarm_manager.start_alarm("vt"))
    alarm_manager.now_s = 3600
    assert alarm_manager.get_visible_alarms()[0].latched
    assert alarm_manager.get_audible_priority() == Priority.HIGH
    alarm_manager.acknowledge_alarms()
    assert (alarm_manager.get_visible_alarms(), alarm_manager.get_audible_priority()) == ((), None)


def test_pause_is_hidden_and_silent_under_asystole(alarm_manager):
    alarm_manager.start_alarm("pause")
    assert alarm_manager.get_kinds() == ["pause"]
    alarm_manager.start_alarm("asystole")
    alarm_manager.acknowledge_alarms()
    assert (alarm_manager.get_kinds(), alarm_manager.get_audible_priority()) == (["asystole"], None)


def test_acknowledged_high_alarm_stays_visible_and_sounds_reminder(alarm_manager):
    alarm = alarm_manager.start_alarm("vf")
    alarm_manager.acknowledge_alarms()
    assert (alarm_manager.get_kinds(), alarm_manager.get_audible_priority()) == (["vf"], None)
    alarm_manager.now_s = 121
    assert alarm_manager.get_audible_priority() == Priority.HIGH
    alarm_manager.end_alarm(alarm)
    assert alarm_manager.get_visible_alarms()[0].latched


def test_second_episode_requires_new_acknowledgment(alarm_manager):
    first = alarm_manager.start_alarm("vt")
    alarm_manager.acknowledge_alarms()
    alarm_manager.end_alarm(first)
    alarm_manager.now_s = 5
    alarm_manager.start_alarm("vt")
    assert alarm_manager.get_audible_priority() == Priority.HIGH


def test_brief_medium_alarm_is_annunciated_then_cleared(alarm_manager):
    alarm_manager.end_alarm(alarm_manager.start_alarm("pause"))
    assert (alarm_manager.get_kinds(), alarm_manager.get_audible_priority()) == (["pause"], Priority.MEDIUM)
    alarm_manager.now_s = 10
    assert alarm_manager.get_kinds() == []


def test_audio_pause_lasts_two_minutes_and_keeps_alarm_visible(alarm_manager):
    alarm_manager.start_alarm("asystole")
    alarm_manager.audio_pause.start()
    alarm_manager.start_alarm("brady")
    alarm_manager.now_s = 100
    assert (alarm_manager.audio_pause.remaining_s, alarm_manager.get_kinds()) == (20, ["asystole", "brady"])
    alarm_manager.now_s = 120
    assert alarm_manager.audio_pause.remaining_s == 0


def test_new_high_alarm_cancels_audio_pause(alarm_manager):
    alarm_manager.audio_pause.start()
    alarm_manager.start_alarm("vt")
    assert alarm_manager.audio_pause.remaining_s == 0


def test_afib_alarm_sounds_only_at_onset(alarm_manager):
    alarm_manager.start_alarm("afib")
    assert alarm_manager.get_audible_priority() == Priority.MEDIUM
    alarm_manager.now_s = tones.INTERBURST_INTERVAL_S[Priority.MEDIUM]
    assert (alarm_manager.get_kinds(), alarm_manager.get_audible_priority()) == (["afib"], None)


def test_escalation_resets_acknowledgment(alarm_manager):
    alarm = alarm_manager.start_alarm("lead_off")
    alarm_manager.acknowledge_alarms()
    alarm_manager.update_alarm(replace(alarm, priority=Priority.MEDIUM))
    assert alarm_manager.get_audible_priority() == Priority.MEDIUM


def test_active_alarms_sort_before_latched_alarms(alarm_manager):
    alarm_manager.start_alarm("brady")
    alarm_manager.end_alarm(alarm_manager.start_alarm("asystole"))
    alarm_manager.start_alarm("vt")
    assert alarm_manager.get_kinds() == ["vt", "asystole", "brady"]


def test_every_alarm_kind_has_text():
    assert set(ALARM_NAMES) == set(AlarmKind)


@pytest.mark.parametrize(("priority", "pulses"), [("high", 10), ("medium", 3), ("technical", 1)])
def test_alarm_burst_has_iec_pulse_count_and_harmonics(priority, pulses):
    burst = tones.synthesize_alarm_burst(Priority(priority))
    is_loud = np.abs(burst[: len(burst) // 480 * 480]).reshape(-1, 480).max(axis=1) > 0
    assert np.count_nonzero(np.diff(is_loud, prepend=False) & is_loud) == pulses
    spectrum = np.abs(np.fft.rfft(burst[:6000], tones.RATE_HZ))
    fundamental_hz = spectrum.argmax()
    harmonics_db = 20 * np.log10(spectrum[fundamental_hz * np.arange(2, 6)] / spectrum[fundamental_hz])
    assert 150 <= fundamental_hz <= 1000
    assert harmonics_db.min() > -15
    assert np.abs(burst).max() <= 1
