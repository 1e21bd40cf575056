"""Reject complexes that are too small to be this patient's QRS, such as the P waves of ventricular standstill.

The networks see a signal that is normalized over about 15 s, so a long asystole's P waves or noise reach the
size of a QRS. This gate remembers the patient's true beats for as long as the stream lasts.
"""

import math
from collections import deque

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ecgwin.analysis.front_end import Candidates
from ecgwin.analysis.models.layout import MODEL_HZ, WINDOW_CENTER
from ecgwin.core.array_types import FloatArray, Mask

_MIN_AMPLITUDE_RATIO = 0.45
_ONGOING_RHYTHM_S = 2.0
"""A small complex this soon after a full-size one is a beat, unless it is uncertain and matches a P or T wave."""
_GAIN_CHANGE_BEATS, _MAX_GAIN_CHANGE_RR_S, _MAX_GAIN_CHANGE_SPREAD = 3, 3.0, 2.5
"""This many QRS-like complexes of a similar small size in a row are a change of lead or gain."""
_MAX_ARTIFACT_PROBABILITY, _CERTAIN_ARTIFACT_PROBABILITY, _CERTAIN_QRS_PROBABILITY = 0.5, 0.1, 0.6
_FALL_RATE, _RISE_RATE, _MAX_RISE_RATIO = 0.25, 0.06, 1.5
"""The reference rises slowly, so that a run of large PVCs or artifacts does not hide the beats after it."""
_INITIAL_BEATS, _TEMPLATE_BEATS = 4, 8
_COMPLEX = slice(WINDOW_CENTER - 9, WINDOW_CENTER + 10)
_BEFORE_QRS = slice(4, WINDOW_CENTER - 4)
_AFTER_QRS = slice(WINDOW_CENTER + 12, None)
_MIN_SAME_LEAD_CORRELATION, _MAX_WAVE_RESIDUAL = 0.9, 0.6
_MIN_AMPLITUDE_TO_SLOPE = 14
"""A complex's amplitude over its window's median slope. Noise has about 7, and a clean QRS over 20."""


class AmplitudeGate:
    def __init__(self) -> None:
        self._reference = math.nan
        self._full_size_s = self._small_s = -math.inf
        self._small_amplitude, self._small_count = 0.0, 0
        self._recent: deque[tuple[FloatArray, int]] = deque(maxlen=_TEMPLATE_BEATS)
        """The last certain beats, each as an array of windows and its index there."""

    def push(self, candidates: Candidates, artifact_probability: FloatArray) -> tuple[Mask, FloatArray]:
        """Return which candidates are plausible, and the reference amplitude before the first and after each."""
        detections, encodings = candidates
        is_certain = artifact_probability < _CERTAIN_ARTIFACT_PROBABILITY
        is_certain &= detections.qrs_probability > _CERTAIN_QRS_PROBABILITY
        columns = (detections.position / MODEL_HZ, encodings.amplitude, is_certain, artifact_probability)
        is_plausible, references, windows = np.ones(len(is_certain), bool), [self._reference], encodings.windows
        reference = self._reference
        for index, (time_s, size, certain, probability) in enumerate(zip(*(c.tolist() for c in columns), strict=True)):
            if size < _MIN_AMPLITUDE_RATIO * reference:
                if probability < _MAX_ARTIFACT_PROBABILITY:
                    self._count_small_complex(time_s, size, self._is_qrs(windows[:, index], certain))
                    if self._small_count >= _GAIN_CHANGE_BEATS:
                        reference, self._full_size_s = size, time_s
                        self._recent = deque([(windows, index)], _TEMPLATE_BEATS)
                is_plausible[index] = time_s - self._full_size_s < _ONGOING_RHYTHM_S
                if (
                    is_plausible[index]
                    and probability < _MAX_ARTIFACT_PROBABILITY
                    and not (certain or self._small_count)
                ):
                    spans = (_BEFORE_QRS, _AFTER_QRS)
                    is_plausible[index] = not any(self._matches_wave(windows[:, index], span) for span in spans)
            elif probability < _MAX_ARTIFACT_PROBABILITY:
                self._full_size_s, self._small_count = time_s, 0
                if certain:
                    self._recent.append((windows, index))
                    if not math.isnan(reference):
                        step = min(size, _MAX_RISE_RATIO * reference) - reference
                        reference += step * (_RISE_RATE if step > 0 else _FALL_RATE)
                    elif len(self._recent) >= _INITIAL_BEATS:
                        reference = min(float(np.ptp(w[:, i, _COMPLEX], axis=1).sum()) for w, i in self._recent)
            references.append(reference)
        self._reference = reference
        return is_plausible, np.array(references)

    def _count_small_complex(self, time_s: float, amplitude: float, is_qrs: bool) -> None:
        smaller, larger = sorted((amplitude, self._small_amplitude))
        continues = larger < _MAX_GAIN_CHANGE_SPREAD * smaller and time_s - self._small_s < _MAX_GAIN_CHANGE_RR_S
        self._small_count = (self._small_count * continues + 1) * is_qrs
        self._small_s, self._small_amplitude = time_s, amplitude

    def _is_qrs(self, window: FloatArray, is_certain: bool) -> bool:
        """Return whether `window` (leads, samples) has the earlier beats' shape, or is certain and unlike their P."""
        slopes, template_slopes = np.diff(window.astype(float)), np.diff(self._compute_template())
        norms = np.linalg.norm(slopes) * np.linalg.norm(template_slopes)
        if abs(np.vdot(slopes, template_slopes)) > _MIN_SAME_LEAD_CORRELATION * norms:
            return True
        exceeds_noise = np.ptp(window[:, _COMPLEX], axis=1) > _MIN_AMPLITUDE_TO_SLOPE * np.median(
            np.abs(slopes), axis=1
        )
        return is_certain and bool(exceeds_noise.any()) and not self._matches_wave(window, _BEFORE_QRS)

    def _matches_wave(self, window: FloatArray, span: slice) -> bool:
        """Return whether the complex in `window` has the shape and size of a wave in `span` of the earlier beats."""
        complex_ = window[:, None, _COMPLEX].astype(float)
        differences = sliding_window_view(self._compute_template()[:, span], complex_.shape[2], axis=1) - complex_
        return bool(differences.var(axis=2).sum(axis=0).min() < _MAX_WAVE_RESIDUAL * complex_.var(axis=2).sum())

    def _compute_template(self) -> FloatArray:
        return np.asarray(np.median([windows[:, index] for windows, index in self._recent], axis=0), float)
