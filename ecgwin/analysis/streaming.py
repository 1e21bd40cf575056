"""The streaming analyzer of one lead, as the monitor uses it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ecgwin.analysis.alarms.limits import DEFAULT_LIMITS, AlarmLimits
from ecgwin.analysis.causal_pipeline import CausalPipeline
from ecgwin.analysis.classification.classifier_head import ClassifierHead
from ecgwin.analysis.detection.framing import Framer, SignalWindow
from ecgwin.analysis.front_end import FrontEnd
from ecgwin.analysis.rhythm.p_wave_tracker import PWaveTracker
from ecgwin.core.array_types import FloatArray
from ecgwin.core.labels import Rhythm
from ecgwin.core.results import Alarm, Beats, PWaves

if TYPE_CHECKING:
    from ecgwin.analysis.classic.chain import ClassicBeats
    from ecgwin.analysis.classic.network import ClassicNetwork


@dataclass(frozen=True, eq=False)
class Update:
    """The output of one `Analyzer.push` or `Analyzer.finish` call.

    Attributes
    ----------
    beats : Beats
        New beats. Later updates never revise them.
    classic : ClassicBeats or None
        New beats of the classic chain, if the analyzer runs it.
    until_s : float
        End of the analyzed signal in seconds, just under 1 s before the last sample.
    rhythm : Rhythm
        The current rhythm.
    heart_rate_bpm : float or None
        The display heart rate, or None if it cannot be measured.
    quality : float
        Signal quality, from 0 (unreadable) to 1.
    alarms : tuple of Alarm
        Alarms that began, changed priority or ended, in time order.
    p_waves : PWaves
        New P waves, each reported once it is known whether it conducted.
    """

    beats: Beats
    classic: ClassicBeats | None
    until_s: float
    rhythm: Rhythm
    heart_rate_bpm: float | None
    quality: float
    alarms: tuple[Alarm, ...]
    p_waves: PWaves


class Analyzer:
    """Streaming analyzer for one lead.

    The result is independent of the chunk size. An instance is not thread-safe.

    Parameters
    ----------
    rate_hz : float
        Sampling rate, from 50 to 200,000 Hz.
    calibrated : bool, default True
        Whether the samples are in millivolts.
    lead_name : str, optional
        Such as "II" or "V1". A standard name helps to tell left from right bundle branch block.
    limits : AlarmLimits, optional
        The patient's alarm limits.
    head : ClassifierHead, optional
        A retrained classifier head.
    classic : ClassicNetwork, optional
        If given, the classic chain also runs, with this network.

    Raises
    ------
    EcgError
        If `rate_hz` is out of range.
    """

    def __init__(
        self,
        rate_hz: float,
        *,
        calibrated: bool = True,
        lead_name: str = "",
        limits: AlarmLimits = DEFAULT_LIMITS,
        head: ClassifierHead | None = None,
        classic: ClassicNetwork | None = None,
    ) -> None:
        self.limits = limits
        self._rate_hz, self._sample_count = rate_hz, 0
        self._framer, self._front_end = Framer([rate_hz]), FrontEnd([lead_name], [calibrated])
        self._pipeline = CausalPipeline(self._framer.rate_hz, self._framer.delay_s, calibrated, head)
        self._p_waves = PWaveTracker(self._framer.rate_hz)
        self._classic = None
        if classic is not None:
            # Imported lazily, so that an analysis without the classic chain does not load it.
            from ecgwin.analysis.classic.chain import ClassicChain

            self._classic = ClassicChain(rate_hz, classic)

    def push(self, samples: FloatArray, *, lead_off: bool = False) -> Update:
        """Analyze the next chunk of samples.

        Parameters
        ----------
        samples : ndarray, shape (n_samples,)
            Samples, in millivolts if calibrated. A missing sample is NaN.
        lead_off : bool, default False
            Whether the missing samples are due to a detached electrode.

        Returns
        -------
        Update
            New beats, alarm changes and the current state.

        Raises
        ------
        EcgError
            If `samples` is not one-dimensional.
        """
        start_s = self._now_s
        window = self._framer.push([samples])
        self._sample_count += len(samples)
        if lead_off:
            self._pipeline.mark_lead_off(start_s, self._now_s)
        classic = self._classic.push(np.asarray(samples, np.float32)) if self._classic else None
        return self._build_update(window, classic, is_final=False)

    def finish(self) -> Update:
        """Analyze the buffered samples and end all active alarms.

        Returns
        -------
        Update
            The final beats and alarm changes.
        """
        classic = self._classic.finish() if self._classic else None
        return self._build_update(self._framer.finish(), classic, is_final=True)

    @property
    def _now_s(self) -> float:
        return self._sample_count / self._rate_hz

    def _build_update(self, window: SignalWindow | None, classic: ClassicBeats | None, is_final: bool) -> Update:
        pipeline, beats, alarms = self._pipeline, Beats.create_empty(), []
        if window is not None:
            (candidates,) = self._front_end.process_window(window)
            result = pipeline.push(candidates, self.limits, self._now_s)
            beats, alarms = result.beats, result.alarms
            self._p_waves.push(candidates.detections.p_wave_position, result.hops, beats)
        if is_final:
            alarms += pipeline.finish(self._now_s)
        p_waves = self._p_waves.take_final_waves(np.inf if is_final else pipeline.until_s)
        state = (pipeline.until_s, pipeline.rhythm, pipeline.heart_rate_bpm, pipeline.quality)
        return Update(beats, classic, *state, tuple(alarms), p_waves)
