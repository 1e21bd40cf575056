"""The principal components of every beat of one recording."""

from dataclasses import dataclass

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_count
from ecgwin.core.labels import Rhythm
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.explore.blas import limit_blas_threads
from ecgwin.explore.comparison import REPORTED_COMPONENTS
from ecgwin.explore.pca import PrincipalComponents
from ecgwin.explore.sources import BeatList, Source
from ecgwin.explore.waveforms import BeatWindow, extract_beat_waveforms


@dataclass(frozen=True, eq=False)
class BeatPca:
    beats: BeatList
    window: BeatWindow
    waveforms: FloatArray
    components: PrincipalComponents
    coefficients: FloatArray
    excluded_count: int
    """Number of beats in noise, or truncated by a gap or the recording's ends."""

    @property
    def source(self) -> Source:
        return self.beats.sources[0]

    @property
    def unit(self) -> str:
        return "mV" if self.source.lead.calibrated else "file units"

    @property
    def warnings(self) -> list[str]:
        excluded = f"Left out for noise or missing signal: {format_count(self.excluded_count, 'beat')}."
        return ["Simulated data."] * self.source.simulated + [excluded] * bool(self.excluded_count)

    def format_summary(self) -> str:
        variance_text = (
            f"{self.components.compute_explained_variance(3):.1%} of the variance, "
            f"and four {self.components.compute_explained_variance(4):.1%}"
        )
        return " ".join([f"{len(self.beats):,} beats. Three components hold {variance_text}.", *self.warnings])


@limit_blas_threads()
def compute_beat_pca(source: Source, window: BeatWindow, progress: Progress = ignore_progress) -> BeatPca:
    if source.is_map:
        raise EcgError("beat PCA does not support electrode maps; use the manifold view")
    beats = source.get_reading(make_partial_progress(progress, 0, 10, size=7)).beats
    time_s = beats.time_s[beats.rhythm != Rhythm.NOISE]
    waveforms = extract_beat_waveforms(source.lead, time_s, window, make_partial_progress(progress, 7, 10, size=3))
    complete = np.isfinite(waveforms.sum(axis=1))
    if complete.sum() < 2:
        raise EcgError(f"beat PCA requires at least 2 valid beats, got {complete.sum()}")
    waveforms, time_s = waveforms[complete], time_s[complete]
    components = PrincipalComponents.from_waveforms(waveforms)
    beat_list = BeatList((source,), np.zeros(len(time_s), np.intp), time_s)
    coefficients = components.compute_coefficients(waveforms, REPORTED_COMPONENTS)
    return BeatPca(beat_list, window, waveforms, components, coefficients, len(beats) - len(time_s))
