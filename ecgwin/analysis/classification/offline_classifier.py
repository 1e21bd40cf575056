"""Run the offline network, which fuses the leads and sees the beats on both sides of each candidate."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from ecgwin.analysis.classification.beat_probabilities import compute_artifact_probability, compute_beat_scores
from ecgwin.analysis.classification.rhythm_decoding import RHYTHM_LOGITS
from ecgwin.analysis.detection.signal_quality import BeatCriteria
from ecgwin.analysis.front_end import PREFETCH_COUNT, Candidates
from ecgwin.analysis.models.layout import MODEL_HZ
from ecgwin.analysis.models.networks import load_network
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.column_table import ColumnTable

_STEP, _MARGIN = 96, 16
"""The network classifies `_STEP` candidates at a time, with its receptive field on each side."""
_GROWTH = 1.05
_LIKELY_ARTIFACT_PROBABILITY, _MIN_LIKELY_COUNT, _SERIES_REACH_S = 0.1, 4, 4.0
_MIN_LOST_COUNT, _SILENCE_REACH_S = 2, 2.0


@dataclass(frozen=True, eq=False)
class _Inputs(ColumnTable):
    peak: FloatArray
    max_artifact_probability: FloatArray
    is_isolated: Mask
    causal_artifact_probability: FloatArray
    outline: FloatArray
    rr_s: FloatArray
    hidden: FloatArray
    """Shape (candidates, leads, channels), like `embedding`."""
    embedding: FloatArray


@dataclass(frozen=True, eq=False)
class OfflineBeats(ColumnTable):
    peak: FloatArray
    artifact_probability: FloatArray
    scores: FloatArray
    rhythm_logits: FloatArray
    features: FloatArray


def classify_beats_offline(parts: Iterable[tuple[Candidates, BeatCriteria]], pool: Executor) -> OfflineBeats | None:
    """Return the candidates that are beats, or None if there is no candidate."""
    columns: list[np.ndarray] = []
    count = 0
    for beats in pool.map(_classify_batch, _iter_batches(parts), buffersize=PREFETCH_COUNT):
        # The columns grow in place, because joining the parts of ten days would double the peak memory.
        columns = columns or [column[:0].copy() for column in beats.get_columns()]
        start, count = count, count + len(beats)
        for column, part in zip(columns, beats.get_columns(), strict=True):
            if count > len(column):
                column.resize((round(_GROWTH * count), *column.shape[1:]), refcheck=False)
            column[start:count] = part
    return OfflineBeats(*columns)[:count] if columns else None


def _iter_batches(parts: Iterable[tuple[Candidates, BeatCriteria]]) -> Iterator[tuple[_Inputs, slice]]:
    """Yield candidates with the rows to classify. The other rows are their context."""
    pending, start = None, 0
    for (_, encodings), criteria in parts:
        if not len(encodings.peak):
            continue
        by_candidate = (array.transpose(1, 0, 2) for array in (encodings.hidden, encodings.embedding))
        causal_probability = compute_artifact_probability(encodings.logits)
        inputs = _Inputs(
            encodings.peak, *criteria, causal_probability, encodings.outline, encodings.rr_s, *by_candidate
        )
        pending = inputs if pending is None else _Inputs.concatenate_parts([pending, inputs])
        if (count := (len(pending) - start - 2 * _MARGIN) // _STEP * _STEP) > 0:
            yield pending, slice(start, start + count)
            pending, start = pending[start + count - _MARGIN :], _MARGIN
    if pending is not None:
        yield pending, slice(start, len(pending))


def _classify_batch(batch: tuple[_Inputs, slice]) -> OfflineBeats:
    inputs, rows = batch
    indices = np.arange(rows.start, rows.stop, _STEP)[:, None] + np.arange(-_MARGIN, _STEP + _MARGIN)
    is_valid = ((indices >= 0) & (indices < len(inputs))).astype(np.float32)
    indices = indices.clip(0, len(inputs) - 1)
    hidden, embedding = (
        np.ascontiguousarray(a[indices].transpose(0, 2, 1, 3)) for a in (inputs.hidden, inputs.embedding)
    )
    lead_bias = np.zeros(hidden.shape[:2], np.float32)
    outputs = load_network("offline")(hidden, embedding, inputs.rr_s[indices, None], is_valid[..., None], lead_bias)
    inputs = inputs[rows]
    logits, features = (output[:, _MARGIN:-_MARGIN].reshape(-1, output.shape[2])[: len(inputs)] for output in outputs)
    artifact_probability = compute_artifact_probability(logits)
    beats = OfflineBeats(
        inputs.peak,
        artifact_probability,
        compute_beat_scores(logits),
        logits[:, RHYTHM_LOGITS].astype(np.float16),
        np.concatenate([features, inputs.outline], axis=1, dtype=np.float16),
    )
    return beats[_select_beats(inputs, artifact_probability)]


def _select_beats(inputs: _Inputs, artifact_probability: FloatArray) -> Mask:
    def count_neighbors(is_counted: Mask, reach_s: float) -> IntArray:
        peaks, reach = np.sort(inputs.peak[is_counted]), reach_s * MODEL_HZ
        return np.searchsorted(peaks, inputs.peak + reach) - np.searchsorted(peaks, inputs.peak - reach)

    # In noise, likely beats on either side also show that a candidate belongs to a rhythm.
    is_alone = count_neighbors(artifact_probability < _LIKELY_ARTIFACT_PROBABILITY, _SERIES_REACH_S) < _MIN_LIKELY_COUNT
    is_beat = BeatCriteria(inputs.max_artifact_probability, inputs.is_isolated & is_alone).find_beats(
        artifact_probability
    )
    # The offline network removes single artifacts, but must not turn the monitor's rhythm into asystole.
    is_causal = BeatCriteria(inputs.max_artifact_probability, inputs.is_isolated).find_beats(
        inputs.causal_artifact_probability
    )
    is_lost = is_causal & (count_neighbors(is_beat, _SILENCE_REACH_S) == 0)
    is_restored: Mask = count_neighbors(is_lost, _SILENCE_REACH_S) >= _MIN_LOST_COUNT
    return is_beat | is_causal & is_restored
