"""Turn a real sinus rhythm into AV block or ventricular standstill by erasing QRS-T complexes."""

from dataclasses import replace

import numpy as np

from ecgwin.analysis.models.layout import MODEL_HZ
from ecgwin.training.rhythm_model import strips as bits
from ecgwin.training.rhythm_model.strips import Strip, Track, to_frames

_QRS_START_S, _T_END_S = -0.07, 0.47
_MIN_RR_S, _MIN_BEAT_COUNT = 0.66, 8


def remove_beats(strip: Strip, rng: np.random.Generator) -> Strip:
    """Return `strip` unchanged unless all its beats are conducted, slow enough and have labeled P waves."""
    beat_s, tracks, count = strip.beat_s, strip.tracks, len(strip.beat_s)
    if count < _MIN_BEAT_COUNT or len(strip.p_wave_s) < count - 3 or (strip.origin != bits.CONDUCTED).any():
        return strip
    if (rr_s := np.diff(beat_s)).min() < _MIN_RR_S or not tracks[Track.QRS_KNOWN].mean() > 0.9:
        return strip
    indices, first, draw = np.arange(count), int(rng.integers(-count // 2, count // 2)), rng.random()
    pattern = draw < 0.55 or (indices % 2 == first % 2 if draw < 0.85 else indices % int(rng.integers(3, 8)) == 1)
    is_removed = (indices >= first) & pattern
    noise_rms = np.median(np.abs(np.diff(strip.leads, 2)), axis=1, keepdims=True) * rng.choice([0, 0.5])
    for time_s in beat_s[is_removed]:
        end_s = time_s + _T_END_S * min(float(np.median(rr_s)), 1.2) ** 0.5
        span = strip.leads[:, max(round((time_s + _QRS_START_S) * MODEL_HZ), 0) : round(end_s * MODEL_HZ)]
        span[:] = np.linspace(span[:, 0], span[:, -1], span.shape[1], axis=1) + noise_rms * rng.standard_normal(
            span.shape
        )
    for time_s in beat_s[1:][is_removed[:-1] & ~is_removed[1:]]:
        tracks[Track.AV, to_frames(time_s - 0.3, time_s + 0.3)] = bits.MOBITZ_2
    is_kept = ~is_removed
    return replace(strip, beat_s=beat_s[is_kept], origin=strip.origin[is_kept], bundle=strip.bundle[is_kept])
