"""A source that replays a stored lead in real time."""

import numpy as np

from ecgwin.core.recording import Lead
from ecgwin.devices.source import Chunk, PacedSource, StreamInfo


class ReplaySource(PacedSource):
    """`speed` may be infinite: the lead then plays as fast as it is consumed."""

    def __init__(self, lead: Lead, name: str, speed: float = 1.0, *, simulated: bool = False) -> None:
        super().__init__(StreamInfo(f"Replay of {name}", lead.rate_hz, lead.calibrated, simulated, lead.name), speed)
        self._samples = lead.samples
        self._position = 0

    def _read_chunks(self, count: int) -> list[Chunk]:
        start, self._position = self._position, min(self._position + count, len(self._samples))
        self.ended = self._position == len(self._samples)
        if start == self._position:
            return []
        return [Chunk(np.asarray(self._samples[start : self._position], np.float32))]
