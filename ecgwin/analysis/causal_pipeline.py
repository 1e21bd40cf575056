"""The causal pass after the networks: accept beats, classify rhythms, track the heart rate and raise alarms."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.alarms.detector import AlarmDetector
from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.analysis.alarms.rules import PAST_BEATS, RecentBeats
from ecgwin.analysis.classification.beat_probabilities import (
    build_classified_beats,
    compute_artifact_probability,
    compute_beat_scores,
)
from ecgwin.analysis.classification.classifier_head import ClassifierHead
from ecgwin.analysis.classification.rhythm_decoding import RHYTHM_LOGITS, CausalRhythmDecoder
from ecgwin.analysis.detection.framing import LOOKAHEAD_HOPS
from ecgwin.analysis.detection.signal_quality import BeatCriteria, SignalQualityEstimator, SignalQualityFrames
from ecgwin.analysis.front_end import Candidates
from ecgwin.analysis.heart_rate import compute_display_hr_bpm
from ecgwin.analysis.models.layout import HOP_SAMPLES
from ecgwin.analysis.rhythm.classification import classify_rhythms, resolve_beat_types
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.labels import SINUS_RHYTHMS, AlarmKind, Beat, Rhythm
from ecgwin.core.results import Alarm, Beats
from ecgwin.dsp.rolling import compute_run_lengths, shift_rows

_RATE_MEMORY_S = 15
_RETAINED_P_WAVES = 32
_DOUBTFUL_VT_BEATS = 5
_NO_CANDIDATES = BeatCriteria(np.empty(0), np.empty(0, bool))
_ALARMS_EXCLUDING_SINUS = (AlarmKind.VT, AlarmKind.VF, AlarmKind.AFIB)


@dataclass(frozen=True, eq=False)
class CausalResult:
    """The output of the causal pass for consecutive hops."""

    hops: SignalQualityFrames
    beats: Beats
    alarms: list[Alarm]
    beat_criteria: BeatCriteria = _NO_CANDIDATES
    rhythm_logits: FloatArray | None = None


class CausalPipeline:
    def __init__(self, model_rate_hz: float, delay_s: float, calibrated: bool, head: ClassifierHead | None) -> None:
        """`delay_s` is how long a sample takes to reach the detector."""
        self._model_rate_hz, self._delay_s, self._head = model_rate_hz, delay_s, head
        self._signal, self._rhythm_decoder = SignalQualityEstimator(calibrated), CausalRhythmDecoder()
        self._alarm_detector = AlarmDetector()
        self._recent = RecentBeats(*np.empty((3, 0)), *np.empty((4, 0), np.uint8))
        self._last_vf_s = -np.inf
        self._p_time_s: FloatArray = np.empty(0)
        self._has_dropped_p: Mask = np.empty(0, bool)
        self._lead_off_s: deque[tuple[float, float]] = deque()
        self._blind_hops = self._blind_hops_at_beat = 0
        self._hidden_by: Rhythm | None = Rhythm.UNKNOWN
        self.until_s = self.quality = 0.0
        self.heart_rate_bpm: float | None = None

    def mark_lead_off(self, start_s: float, end_s: float) -> None:
        self._lead_off_s.append((start_s, end_s))

    def push(self, candidates: Candidates, limits: AlarmLimits, now_s: float) -> CausalResult:
        hops, beat_criteria = self._signal.push(candidates)
        detections, encodings = candidates
        beats, rows, rhythm_logits = Beats.create_empty(), detections.hop[:0], None
        p_time_s = np.concatenate([self._p_time_s, detections.p_wave_position / self._model_rate_hz])
        self._p_time_s = p_time_s[-_RETAINED_P_WAVES:]
        if len(detections.hop):
            artifact_probability = compute_artifact_probability(encodings.logits)
            if (is_beat := beat_criteria.find_beats(artifact_probability)).any():
                time_s, logits = np.maximum(encodings.peak[is_beat], 0) / self._model_rate_hz, encodings.logits[is_beat]
                features, scores = encodings.features[is_beat], compute_beat_scores(logits)
                beats = build_classified_beats(time_s, scores, artifact_probability[is_beat], features, self._head)
                rhythm_logits = logits[:, RHYTHM_LOGITS]
                if self._head:
                    rhythm_logits = self._head.adjust_rhythm_logits(rhythm_logits, features)
                atrial, av = self._rhythm_decoder.push(rhythm_logits)
                av = self._confirm_av_block(av, time_s, p_time_s)
                beats, rows = replace(beats, atrial=atrial, av=av), detections.hop[is_beat] - hops.first
                beats = replace(beats, atrial=criteria.confirm_sinus(beats, hops.may_be_ventricular[rows]))
        result = self.push_beats(hops, beats, rows, limits, now_s)
        return replace(result, beat_criteria=beat_criteria, rhythm_logits=rhythm_logits)

    def push_beats(
        self, hops: SignalQualityFrames, beats: Beats, rows: IntArray, limits: AlarmLimits, now_s: float
    ) -> CausalResult:
        """Interpret beats that have the model's `kind`, `scores`, `atrial` and `av`. `rows` index `hops`."""
        ends_s = (hops.first + 1 + np.arange(len(hops.vf))) * (HOP_SAMPLES / self._model_rate_hz)
        blind_hops = self._blind_hops + hops.invalid.cumsum()
        last_vf_s = np.maximum.accumulate(np.where(hops.vf, ends_s, self._last_vf_s))
        self._blind_hops, self._last_vf_s = int(blind_hops[-1]), float(last_vf_s[-1])
        if len(rows):
            beats = self._append_beats(beats, blind_hops[rows], hops.noisy[rows], last_vf_s[rows])
        sounds_at_s = np.minimum(ends_s + LOOKAHEAD_HOPS * HOP_SAMPLES / self._model_rate_hz + self._delay_s, now_s)
        lead_off = self._build_lead_off_mask(ends_s)
        alarms = self._alarm_detector.push(hops, ends_s, sounds_at_s, lead_off, rows, self._recent, limits)
        self.until_s, self.quality = min(float(ends_s[-1]), now_s), float(hops.quality[-1])
        hiding = ((hops.vf, Rhythm.VF), (hops.missing, Rhythm.UNKNOWN), (hops.noisy, Rhythm.NOISE))
        self._hidden_by = next((rhythm for holds, rhythm in hiding if holds[-1]), None)
        self.heart_rate_bpm = self._compute_heart_rate_bpm()
        return CausalResult(hops, beats, alarms)

    def finish(self, end_s: float) -> list[Alarm]:
        return self._alarm_detector.finish(end_s)

    @property
    def rhythm(self) -> Rhythm:
        if self._alarm_detector.is_active(AlarmKind.ASYSTOLE):
            return Rhythm.ASYSTOLE
        if self._hidden_by is not None:
            return self._hidden_by
        if not self.heart_rate_bpm or self._recent.time_s[-1] < self._last_vf_s:
            return Rhythm.UNDETERMINED
        rhythm = Rhythm(self._recent.rhythm[-1])
        is_contradicted = rhythm in SINUS_RHYTHMS and any(map(self._alarm_detector.is_active, _ALARMS_EXCLUDING_SINUS))
        return Rhythm.UNDETERMINED if is_contradicted else rhythm

    def _confirm_av_block(self, av: IntArray, time_s: FloatArray, p_time_s: FloatArray) -> IntArray:
        previous_s = shift_rows(time_s, 1, self._recent.time_s[-1] if len(self._recent) else time_s[0])
        past = self._has_dropped_p[-criteria.BLOCK_EVIDENCE_BEATS :]
        self._has_dropped_p = np.concatenate([past, criteria.find_dropped_p_waves(time_s, previous_s, p_time_s)])
        return criteria.confirm_av_block(np.pad(av, (len(past), 0)), self._has_dropped_p, offline=False)[len(past) :]

    def _compute_heart_rate_bpm(self) -> float | None:
        time_s = self._recent.time_s
        if self._hidden_by is not None or not len(time_s) or self._alarm_detector.is_active(AlarmKind.ASYSTOLE):
            return None
        return compute_display_hr_bpm(
            self._recent.rr_s[time_s > self.until_s - _RATE_MEMORY_S], self.until_s - time_s[-1]
        )

    def _append_beats(self, beats: Beats, blind_hops: IntArray, noisy: Mask, last_vf_s: FloatArray) -> Beats:
        past, new = self._recent[-PAST_BEATS:], slice(-len(beats), None)
        rr_s = np.diff(beats.time_s, prepend=past.time_s[-1] if len(past) else np.nan)
        rr_s[np.diff(blind_hops, prepend=self._blind_hops_at_beat) > 0] = np.nan
        self._blind_hops_at_beat = int(blind_hops[-1])
        probability = np.exp(beats.scores[:, [Beat.PVC, Beat.FUSION]].astype(np.float32)).sum(axis=1)
        columns = (probability, resolve_beat_types(beats, rr_s), beats.atrial, beats.av, beats.rhythm)
        self._recent = recent = RecentBeats.concatenate_parts([past, RecentBeats(beats.time_s, rr_s, *columns)])
        kind, rhythm = recent.kind[new], recent.rhythm[new]
        kind[_find_probable_run_beats(recent)[new]] = Beat.PVC
        rhythm[:] = classify_rhythms(recent.rr_s, recent.kind, recent.atrial, recent.av, offline=False)[new]
        rhythm[_find_doubtful_vt(recent)[new]] = Rhythm.VT
        # Another salvo may follow, so sinus rhythm is established only once that is ruled out.
        last_vt_s = np.maximum.accumulate(np.where(recent.rhythm == Rhythm.VT, recent.time_s, -np.inf))[new]
        follows_salvo = beats.time_s - np.maximum(last_vt_s, last_vf_s) <= criteria.MAX_SALVO_GAP_S
        rhythm[follows_salvo & criteria.match_codes(rhythm, SINUS_RHYTHMS)] = Rhythm.UNDETERMINED
        rhythm[noisy] = Rhythm.NOISE
        return replace(beats, kind=kind.copy(), rhythm=rhythm.copy())

    def _build_lead_off_mask(self, ends_s: FloatArray) -> Mask:
        hop_s = HOP_SAMPLES / self._model_rate_hz
        while self._lead_off_s and self._lead_off_s[0][1] <= ends_s[0] - hop_s:
            self._lead_off_s.popleft()
        off = np.zeros(len(ends_s), bool)
        for start_s, end_s in self._lead_off_s:
            off[np.searchsorted(ends_s, start_s, side="right") : np.searchsorted(ends_s, end_s + hop_s)] = True
        return off


def _find_probable_run_beats(recent: RecentBeats) -> Mask:
    """Return a mask of the doubtful beats that continue a fast ventricular sequence, so that none splits VT."""
    # Fusion beats alone are no run, and they continue one without a change of type.
    is_probable = recent.find_probable_runs(criteria.MIN_RUN_BEATS) & (recent.kind != Beat.FUSION)
    return is_probable & (criteria.compute_rate_bpm(recent.rr_s, 2) > criteria.TACHY_BPM)


def _find_doubtful_vt(recent: RecentBeats) -> Mask:
    """Return a mask of the beats that end probable VT in which some beats are already final as another type."""
    is_typed = compute_run_lengths(criteria.match_codes(recent.kind, (Beat.PVC, Beat.FUSION))) >= _DOUBTFUL_VT_BEATS
    is_fast = criteria.compute_rate_bpm(recent.rr_s, _DOUBTFUL_VT_BEATS - 1) > criteria.TACHY_BPM
    return recent.find_probable_runs(_DOUBTFUL_VT_BEATS) & is_fast & ~is_typed
