"""From samples to classified QRS candidates: the part of the analysis that runs the causal networks."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from ecgwin.analysis.classification.beat_classifier import BeatContext, BeatEncodings, encode_beats
from ecgwin.analysis.detection.detector import Detections, detect_events, run_trunk
from ecgwin.analysis.detection.framing import SignalWindow
from ecgwin.analysis.models.layout import get_lead_group
from ecgwin.analysis.models.networks import load_network

PREFETCH_COUNT = 3


class Candidates(NamedTuple):
    detections: Detections
    encodings: BeatEncodings


class FrontEnd:
    """Each window gives the primary lead's candidates and then, with several leads, those of all together."""

    def __init__(self, lead_names: Sequence[str], calibrated: Sequence[bool]) -> None:
        self._lead_groups, self._calibrated = np.array(list(map(get_lead_group, lead_names)), np.int64), calibrated
        self._trunk, self._beat_network = load_network("trunk"), load_network("beats")
        self._contexts = [BeatContext(np.empty(0))] * min(len(calibrated), 2)

    def process_window(self, window: SignalWindow) -> list[Candidates]:
        return self._encode_beats(self._extend_contexts(self._detect_events(window)))

    def process_windows(self, windows: Iterable[SignalWindow], pool: Executor) -> Iterator[list[Candidates]]:
        """Do as `process_window`, with the networks running a few windows ahead in `pool`."""
        detections = pool.map(self._detect_events, windows, buffersize=PREFETCH_COUNT)
        return pool.map(self._encode_beats, map(self._extend_contexts, detections), buffersize=PREFETCH_COUNT)

    def _detect_events(self, window: SignalWindow) -> list[Detections]:
        output = run_trunk(self._trunk, window, self._calibrated)
        return [detect_events(leads) for leads in (output.select_primary_lead(), output)[: len(self._contexts)]]

    def _extend_contexts(self, detections: list[Detections]) -> list[tuple[Detections, BeatContext]]:
        self._contexts = list(map(BeatContext.append_detections, self._contexts, detections, strict=True))
        return list(zip(detections, self._contexts, strict=True))

    def _encode_beats(self, pairs: list[tuple[Detections, BeatContext]]) -> list[Candidates]:
        return [
            Candidates(detections, encode_beats(self._beat_network, context, self._lead_groups))
            for detections, context in pairs
        ]
