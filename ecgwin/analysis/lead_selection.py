"""Select the leads of a recording that are analyzed together, and the primary one among them."""

import numpy as np

from ecgwin.analysis.classification.beat_probabilities import compute_artifact_probability
from ecgwin.analysis.detection.framing import Framer
from ecgwin.analysis.detection.signal_quality import SignalQualityEstimator
from ecgwin.analysis.front_end import FrontEnd
from ecgwin.core.recording import Lead, Recording

_PROBE_S, _MAX_PROBE_COUNT = 10, 8
_USABLE_FRACTION, _MIN_IMPROVEMENT = 0.7, 0.25
_MAX_RR_S, _MAX_ARTIFACT_PROBABILITY = 2.5, 0.1


def select_leads(recording: Recording) -> list[Lead]:
    """Return the primary lead, and then the other leads with its sampling rate and length.

    The recording's first lead is primary unless it is mostly unreadable and another lead is clearly better.
    """
    primary = recording.leads[0]
    if len(recording.leads) > 1 and (fraction := _measure_readable_fraction(primary)) < _USABLE_FRACTION:
        fractions = [fraction + _MIN_IMPROVEMENT, *map(_measure_readable_fraction, recording.leads[1:])]
        primary = recording.leads[int(np.argmax(fractions))]
    grid = (primary.rate_hz, len(primary.samples))
    return [
        primary,
        *(lead for lead in recording.leads if lead is not primary and (lead.rate_hz, len(lead.samples)) == grid),
    ]


def _measure_readable_fraction(lead: Lead) -> float:
    """Return the fraction of evenly spaced excerpts that lies between certain beats, or in VF."""
    count = int(np.clip(lead.duration_s // (3 * _PROBE_S), 1, _MAX_PROBE_COUNT))
    length_s = min(_PROBE_S, lead.duration_s)
    starts_s = (np.arange(count) + 0.5) / count * (lead.duration_s - length_s)
    excerpts = np.concatenate([lead.between(start_s, start_s + length_s) for start_s in starts_s])
    framer = Framer([lead.rate_hz])
    if (window := framer.push([excerpts])) is None:
        return 0.0
    (candidates,) = FrontEnd([lead.name], [lead.calibrated]).process_window(window)
    hops, criteria = SignalQualityEstimator(lead.calibrated).push(candidates)
    probability = compute_artifact_probability(candidates.encodings.logits)
    is_beat = criteria.find_beats(probability) & (probability < _MAX_ARTIFACT_PROBABILITY)
    rr_s = np.diff(candidates.detections.position[is_beat]) / framer.rate_hz
    return float(rr_s[rr_s < _MAX_RR_S].sum() / (count * length_s) + hops.vf.mean())
