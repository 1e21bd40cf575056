"""The monitor, some minutes into the simulator's rhythms, recording, with an alarm showing."""

import time

from PySide6.QtWidgets import QApplication

from ecgwin.devices.simulator import RATE_HZ, Simulator
from ecgwin.devices.source import Chunk

PRELOADED_DURATIONS_S = {"sinus": 130, "afib": 110, "sinus_tachy": 70, "apc": 110, "pvc": 106, "bigeminy": 16}
TIMEOUT_S, UNIT_DURATION_S = 120, 18


class PreloadedSimulator(Simulator):
    """Delivers the preloaded signal immediately, then continues in real time."""

    def __init__(self) -> None:
        super().__init__()
        self._preloaded_chunks = []
        for scenario, seconds in PRELOADED_DURATIONS_S.items():
            self.scenario = scenario
            self._preloaded_chunks.append(Chunk(self.generate_samples(seconds * RATE_HZ)))

    def read(self) -> list[Chunk]:
        return [self._preloaded_chunks.pop(0)] if self._preloaded_chunks else super().read()


def prepare_window(window, context) -> None:
    controller, deadline_s, end_s = (
        window.station_controller,
        time.monotonic() + TIMEOUT_S,
        sum(PRELOADED_DURATIONS_S.values()),
    )
    controller.start_replay(PreloadedSimulator())
    while not (
        controller.current.signal_buffer and controller.current.signal_buffer.get_beats(end_s + 2, end_s + TIMEOUT_S)
    ):
        if time.monotonic() > deadline_s:
            raise TimeoutError("the monitor did not catch up")
        if controller.bed.patient_monitor:
            controller.bed.patient_monitor.start_recording()
        QApplication.processEvents()
        time.sleep(0.02)
    controller.bed.acknowledge_alarms()


def prepare_unit(window, context) -> None:
    window.station_controller.start_simulated_unit()
    deadline_s = time.monotonic() + UNIT_DURATION_S
    while time.monotonic() < deadline_s:
        QApplication.processEvents()
        time.sleep(0.02)
