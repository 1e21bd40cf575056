"""Plays tones on a dedicated thread, so that a busy UI never silences an alarm."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing
from itertools import takewhile

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Priority
from ecgwin.devices.source import get_monotonic_s
from ecgwin.monitoring import tones
from ecgwin.monitoring.audio_process import AudioProcess

MIN_VOLUME = 0.2
"""Lower bound of the volume: only the time-limited audio pause silences alarms."""
_BLOCK_S = 0.1
_CHECK_INTERVAL_S, _RETRY_INTERVAL_S = 15.0, 3.0
_MAX_BEEP_DELAY_S = 0.3


class AudioOutput:
    """`fault` holds the cause of an audio failure, and is empty while the device works."""

    def __init__(self, device: str | None = None) -> None:
        self.fault = ""
        self.volume = 1.0
        self._output = AudioProcess(device, tones.RATE_HZ)
        self._refreshed_at_s = float("-inf")
        self._beep_times_s: deque[float] = deque(maxlen=4)
        self._wake_event, self._stop_event = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, get_audible_priority: Callable[[], Priority | None]) -> None:
        """Start playing the melody of the priority that `get_audible_priority` returns."""
        self._thread = threading.Thread(target=self._run, args=(get_audible_priority,), name="tones", daemon=True)
        self._thread.start()

    def schedule_beep(self, delay_s: float) -> None:
        self._beep_times_s.append(get_monotonic_s() + delay_s)
        self._wake_event.set()

    def close(self) -> None:
        self._stop_event.set()
        if self._thread:
            self._thread.join(timeout=2)

    def _run(self, get_audible_priority: Callable[[], Priority | None]) -> None:
        with closing(self._output):
            self._play_until_stopped(get_audible_priority)

    def _play_until_stopped(self, get_audible_priority: Callable[[], Priority | None]) -> None:
        playing: Priority | None = None
        next_burst_s = 0.0
        while not self._stop_event.is_set():
            self._wake_event.wait(
                min(_BLOCK_S, self._beep_times_s[0] - get_monotonic_s()) if self._beep_times_s else _BLOCK_S
            )
            self._wake_event.clear()
            priority = get_audible_priority()
            if priority and (priority != playing or get_monotonic_s() >= next_burst_s):
                self._play_burst(priority, get_audible_priority)
                next_burst_s = get_monotonic_s() + (
                    _RETRY_INTERVAL_S if self.fault else tones.INTERBURST_INTERVAL_S[priority]
                )
            elif self._beep_times_s and (late_s := get_monotonic_s() - self._beep_times_s[0]) >= 0:
                self._beep_times_s.popleft()
                if late_s < _MAX_BEEP_DELAY_S:
                    # A refresh would delay the beep.
                    self._play_samples(tones.synthesize_qrs_beep(), refresh_devices=False)
            elif get_monotonic_s() - self._refreshed_at_s >= (_RETRY_INTERVAL_S if self.fault else _CHECK_INTERVAL_S):
                # Probe with silence, to detect a missing device before an alarm needs it.
                self._play_samples(np.zeros(tones.RATE_HZ // 100, np.float32))
            playing = priority

    def _play_burst(self, priority: Priority, get_audible_priority: Callable[[], Priority | None]) -> None:
        self._play_samples(tones.synthesize_alarm_burst(priority), lambda: get_audible_priority() == priority)

    def _play_samples(
        self, samples: FloatArray, should_continue: Callable[[], bool] = lambda: True, *, refresh_devices: bool = True
    ) -> None:
        if refresh_devices:
            self._refreshed_at_s = get_monotonic_s()
        samples, step = (samples * np.float32(np.clip(self.volume, MIN_VOLUME, 1)), round(_BLOCK_S * tones.RATE_HZ))
        blocks = (samples[start : start + step] for start in range(0, len(samples), step))
        try:
            self._output.play(
                takewhile(lambda _: not self._stop_event.is_set() and should_continue(), blocks),
                refresh_devices=refresh_devices,
            )
        except EcgError as error:
            self.fault = f"Alarms cannot be heard: {error}"
        else:
            self.fault = ""
