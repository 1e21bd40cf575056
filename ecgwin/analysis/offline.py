"""Analyze a complete stored lead, or all leads of a recording together."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from ecgwin.analysis.alarms.limits import DEFAULT_LIMITS, AlarmLimits
from ecgwin.analysis.block_reader import BlockReader
from ecgwin.analysis.causal_pipeline import CausalPipeline, CausalResult
from ecgwin.analysis.classification.beat_probabilities import build_classified_beats
from ecgwin.analysis.classification.classifier_head import ClassifierHead
from ecgwin.analysis.classification.conduction_classifier import apply_conduction_classifier
from ecgwin.analysis.classification.offline_classifier import OfflineBeats, classify_beats_offline
from ecgwin.analysis.classification.rhythm_decoding import decode_rhythms_offline
from ecgwin.analysis.criteria import classify_p_waves, confirm_av_block, confirm_sinus, find_dropped_p_waves
from ecgwin.analysis.delineation.measurements import measure_recording
from ecgwin.analysis.detection.framing import Framer
from ecgwin.analysis.detection.signal_quality import SMOOTHING_HOPS, BeatCriteria, SignalQualityEstimator
from ecgwin.analysis.front_end import Candidates, FrontEnd
from ecgwin.analysis.lead_selection import select_leads
from ecgwin.analysis.models.layout import HOP_SAMPLES
from ecgwin.analysis.models.networks import get_model_name
from ecgwin.analysis.rhythm.episodes import build_episodes, interpret_beats
from ecgwin.core.array_types import FloatArray, Mask
from ecgwin.core.labels import AlarmKind, Rhythm
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Alarm, Beats, Episode, Reading
from ecgwin.dsp.rolling import find_runs, shift_rows

if TYPE_CHECKING:
    from ecgwin.analysis.classic.chain import ClassicBeats
    from ecgwin.analysis.classic.network import ClassicNetwork

_MAX_THREADS = 4
_BLOCK_BEATS = 8192


def analyze(
    lead: Lead,
    *,
    live: bool = False,
    limits: AlarmLimits = DEFAULT_LIMITS,
    head: ClassifierHead | None = None,
    progress: Progress = ignore_progress,
) -> Reading:
    """Analyze one lead.

    Parameters
    ----------
    lead : Lead
        The signal.
    live : bool, default False
        If true, run only the monitor's causal pass. Otherwise an offline pass refines beats and rhythms with
        future context.
    limits : AlarmLimits, optional
        The patient's alarm limits.
    head : ClassifierHead, optional
        A retrained classifier head.
    progress : callable, optional
        Called with the completed fraction, from 0 to 1.

    Returns
    -------
    Reading
        Beats, P waves, rhythm episodes, gaps, alarms and intervals.

    Raises
    ------
    EcgError
        If the sampling rate is outside 50 to 200,000 Hz.
    """
    return _analyze_leads([lead], live, limits, head, progress)


def analyze_recording(
    recording: Recording,
    *,
    live: bool = False,
    limits: AlarmLimits = DEFAULT_LIMITS,
    head: ClassifierHead | None = None,
    progress: Progress = ignore_progress,
) -> Reading:
    """Analyze all leads of a recording into one result, so that a noisy, flat or misleading lead is outvoted.

    The parameters are those of `analyze`. Alarms, and everything if `live` is true, come from the primary lead
    alone: the recording's first lead if it is usable, and otherwise the best one.

    Returns
    -------
    Reading
        The result, with the primary lead's name in `lead` and all analyzed leads in `leads`.
    """
    return _analyze_leads(select_leads(recording)[: 1 if live else None], live, limits, head, progress)


def compute_head_inputs(leads: Sequence[Lead]) -> Iterator[tuple[bool, FloatArray, FloatArray]]:
    """Yield, for the offline pass and the causal one, whether it is causal, its beat times and its head inputs.

    A row of inputs holds a beat's scores, rhythm logits and features, before any classifier head.
    """
    causal, results = _CausalPass(leads, False, DEFAULT_LIMITS, None), list[CausalResult]()
    # One thread, because training may run beside the monitor.
    with ThreadPoolExecutor(1) as pool:
        candidates = causal.iter_candidates(BlockReader(leads, ignore_progress), pool, results.append)
        found = classify_beats_offline(candidates, pool)
    if found is not None:
        beats = _build_beats(leads, found, causal.framer.rate_hz, None)
        yield False, beats.time_s, np.hstack([beats.scores, found.rhythm_logits, beats.features], dtype=np.float16)
    if logits := [result.rhythm_logits for result in results if result.rhythm_logits is not None]:
        beats = Beats.concatenate_parts([result.beats for result in results])
        yield True, beats.time_s, np.hstack([beats.scores, np.concatenate(logits), beats.features], dtype=np.float16)


def analyze_classic(
    lead: Lead, classic: ClassicNetwork, progress: Progress = ignore_progress
) -> tuple[Reading, ClassicBeats]:
    """Analyze `lead` with the classic chain only. The result has no alarms and no intervals."""
    from ecgwin.analysis.classic.chain import ClassicBeats, ClassicChain, convert_to_beats

    classic_chain, blocks = ClassicChain(lead.rate_hz, classic), BlockReader([lead], progress)
    classic_beats = ClassicBeats.concatenate_parts(
        [*(classic_chain.push(block) for (block,) in blocks), classic_chain.finish()]
    )
    beats = convert_to_beats(classic_beats)
    _, episodes = build_episodes(beats, lead.duration_s, blocks.build_gap_episodes())
    return _build_reading([lead], classic.name, beats, episodes, blocks), classic_beats


class _CausalPass:
    """Runs the causal analysis over stored leads, and collects what the result needs of it."""

    def __init__(self, leads: Sequence[Lead], live: bool, limits: AlarmLimits, head: ClassifierHead | None) -> None:
        self._leads, self._live, self._limits = leads, live, limits
        self.framer = Framer([lead.rate_hz for lead in leads])
        self._pipeline = CausalPipeline(self.framer.rate_hz, self.framer.delay_s, leads[0].calibrated, head)
        self._alarms: dict[tuple[float, AlarmKind], Alarm] = {}
        self._masks: dict[Rhythm, list[Mask]] = {Rhythm.NOISE: [], Rhythm.VF: []}
        self.beats: list[Beats] = []
        self.may_be_ventricular: list[Mask] = []
        self.p_wave_positions: list[FloatArray] = [np.empty(0)]

    def iter_candidates(
        self, blocks: BlockReader, pool: Executor, on_result: Callable[[CausalResult], object] = lambda result: None
    ) -> Iterator[tuple[Candidates, BeatCriteria]]:
        """Yield the candidates of all leads together, with the criteria for being a beat."""
        calibrated, duration_s = [lead.calibrated for lead in self._leads], self._leads[0].duration_s
        windows = chain(map(self.framer.push, blocks), (framer.finish() for framer in [self.framer]))
        fused_quality = SignalQualityEstimator(all(calibrated))
        front_end = FrontEnd([lead.name for lead in self._leads], calibrated)
        for primary, *fused in front_end.process_windows(filter(None, windows), pool):
            result = self._pipeline.push(primary, self._limits, duration_s)
            on_result(result)
            self._add_alarms(result.alarms)
            candidates = fused[0] if fused else primary
            hops, criteria = fused_quality.push(candidates) if fused else (result.hops, result.beat_criteria)
            self._masks[Rhythm.NOISE].append(hops.noisy)
            self._masks[Rhythm.VF].append(hops.vf)
            self.may_be_ventricular.append(hops.may_be_ventricular)
            self.p_wave_positions.append(candidates.detections.p_wave_position)
            if self._live:
                self.beats.append(result.beats)
            else:
                yield candidates, criteria
        self._add_alarms(self._pipeline.finish(duration_s))

    def get_alarms(self) -> tuple[Alarm, ...]:
        return tuple(alarm for _, alarm in sorted(self._alarms.items()))

    def build_overlays(self) -> list[Episode]:
        """Return the noise and VF episodes. Offline, noise starts before the smoothing has confirmed it."""
        overlays = []
        for rhythm, masks in self._masks.items():
            hops = find_runs(np.concatenate([np.empty(0, bool), *masks]))
            if rhythm == Rhythm.NOISE and not self._live:
                hops[:, 0] = np.maximum(hops[:, 0] - SMOOTHING_HOPS // 2, np.insert(hops[:, 1], 0, 0)[:-1])
                hops[hops[:, 0] < SMOOTHING_HOPS, 0] = 0
            overlays += [Episode(rhythm, *span_s) for span_s in (hops * (HOP_SAMPLES / self.framer.rate_hz)).tolist()]
        return overlays

    def _add_alarms(self, alarms: Sequence[Alarm]) -> None:
        self._alarms |= {(alarm.start_s, alarm.kind): alarm for alarm in alarms}


def _analyze_leads(
    leads: Sequence[Lead], live: bool, limits: AlarmLimits, head: ClassifierHead | None, progress: Progress
) -> Reading:
    causal, blocks, duration_s = (
        _CausalPass(leads, live, limits, head),
        BlockReader(leads, progress),
        leads[0].duration_s,
    )
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MAX_THREADS)) as pool:
        offline_beats = classify_beats_offline(causal.iter_candidates(blocks, pool), pool)
    overlays = [*causal.build_overlays(), *blocks.build_gap_episodes()]
    p_time_s = np.concatenate(causal.p_wave_positions) / causal.framer.rate_hz
    if offline_beats is None:
        beats, episodes = build_episodes(Beats.concatenate_parts(causal.beats), duration_s, overlays)
    else:
        beats = _build_beats(leads, offline_beats, causal.framer.rate_hz, head)
        has_dropped_p = find_dropped_p_waves(beats.time_s, shift_rows(beats.time_s, 1, 0), p_time_s)
        may_be_ventricular = np.concatenate(causal.may_be_ventricular).take(
            (offline_beats.peak // HOP_SAMPLES).astype(int) + SMOOTHING_HOPS, mode="clip"
        )
        atrial = confirm_sinus(beats, may_be_ventricular)
        beats = replace(beats, atrial=atrial, av=confirm_av_block(beats.av, has_dropped_p, offline=True))
        beats, episodes = interpret_beats(beats, duration_s, overlays)
    p_waves = classify_p_waves(p_time_s, beats, episodes)
    reading = _build_reading(leads, head.name if head else get_model_name(), beats, episodes, blocks)
    return measure_recording(leads, replace(reading, alarms=causal.get_alarms(), p_waves=p_waves))


def _build_beats(
    leads: Sequence[Lead], found: OfflineBeats, model_rate_hz: float, head: ClassifierHead | None
) -> Beats:
    time_s = np.clip(found.peak / model_rate_hz, 0, leads[0].duration_s)
    apply_conduction_classifier(leads, time_s, found.scores, found.features)
    columns = []
    # Blocks keep the intermediate arrays small, and the features are not copied.
    for start in range(0, max(len(found), 1), _BLOCK_BEATS):
        part = found[start : start + _BLOCK_BEATS]
        typed = build_classified_beats(part.peak, part.scores, part.artifact_probability, part.features, head)
        columns.append((typed.kind, typed.rhythm, typed.confidence, typed.scores))
        if head:
            part.rhythm_logits[:] = head.adjust_rhythm_logits(part.rhythm_logits, part.features)
    kind, rhythm, confidence, scores = map(np.concatenate, zip(*columns, strict=True))
    return Beats(time_s, kind, rhythm, confidence, scores, found.features, *decode_rhythms_offline(found.rhythm_logits))


def _build_reading(
    leads: Sequence[Lead], model: str, beats: Beats, episodes: tuple[Episode, ...], blocks: BlockReader
) -> Reading:
    primary, names = leads[0], tuple(lead.name for lead in leads)
    reading = Reading(primary.name, primary.rate_hz, primary.duration_s, model, beats, episodes, blocks.get_gaps_s())
    return replace(reading, leads=names, calibrated=primary.calibrated)
