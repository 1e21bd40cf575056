"""Simulated recordings for the screenshots."""

from collections.abc import Mapping
from datetime import datetime

import numpy as np

from ecgwin.core.recording import Lead, Recording
from ecgwin.devices.simulator import RATE_HZ, Simulator

SOURCE_NAME = "Simulated example"


def simulate_recording(durations_s: Mapping[str, int], seed: int, started_at: datetime | None = None) -> Recording:
    """Return one simulated patient's lead II, with each scenario of `durations_s` in turn."""
    simulator, segments = Simulator(seed=seed), []
    for scenario, duration_s in durations_s.items():
        simulator.scenario = scenario
        segments.append(simulator.generate_samples(duration_s * RATE_HZ))
    return Recording((Lead("II", RATE_HZ, np.concatenate(segments)),), started_at)
