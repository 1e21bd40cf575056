"""Turn each beat's rhythm logits into an atrial rhythm and an AV conduction class that do not flicker."""

import numpy as np

from ecgwin.analysis.classification.activations import compute_softmax
from ecgwin.analysis.models import layout
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.labels import AtrialRhythm, AvConduction
from ecgwin.dsp.rolling import compute_rolling_sum

RHYTHM_LOGITS = slice(layout.ATRIAL_RHYTHM.start, layout.AV_CONDUCTION.stop)
_ATRIAL_COUNT = layout.ATRIAL_RHYTHM.stop - layout.ATRIAL_RHYTHM.start
_FIBRILLATING = [AtrialRhythm.AFIB, AtrialRhythm.AFLUTTER]
_ORGANIZED = [AtrialRhythm.SINUS, AtrialRhythm.SVT, AtrialRhythm.JUNCTIONAL, AtrialRhythm.ECTOPIC]
_BLOCKS = [AvConduction.WENCKEBACH, AvConduction.MOBITZ_2, AvConduction.COMPLETE_BLOCK]

# Added to the logits, in the order of the enums. The networks are underconfident of arrhythmias in new patients.
_PRIOR = np.array([0, 0.6, 1.4, 0.2, 0.7, 0.9, 0, 0.5, 0.5, 0.5], np.float32)
_MIN_PROBABILITY = 0.03
"""Bounds the evidence of one beat: neighbors share their context, so their errors are not independent."""
_MIN_SINUS_PROBABILITY = 0.28
"""Below this mean probability, sinus rhythm is a guess, and the rhythm is undetermined."""

# The log probability that a change of class costs in the offline pass.
_AF_SWITCH_COST, _FLUTTER_SWITCH_COST, _ORGANIZED_SWITCH_COST = 9.0, 10.0, 2.0
_BLOCK_SWITCH_COST, _BLOCK_TYPE_SWITCH_COST = 1.0, 4.0

# The causal pass changes class when a mean probability over the last beats passes a threshold.
_AF_BEATS, _AF_ONSET, _AF_OFFSET = 8, 0.7, 0.3
_ORGANIZED_BEATS, _ORGANIZED_ONSETS = 2, (0.6, 0.75, 0.6, 0.6)
"""SVT needs more: with its onset in view it is also a run of APCs, and without it resembles sinus tachycardia."""
_BLOCK_ONSET, _BLOCK_OFFSET, _BLOCK_TYPE_BEATS = 0.7, 0.3, 2


class CausalRhythmDecoder:
    def __init__(self) -> None:
        self._recent = np.zeros((_AF_BEATS - 1, _ATRIAL_COUNT + len(AvConduction)), np.float32)
        self._states = [0] * 4

    def push(self, rhythm_logits: FloatArray) -> tuple[IntArray, IntArray]:
        """Return the `AtrialRhythm` and `AvConduction` codes of one or more new beats."""
        count = len(rhythm_logits)
        history = np.concatenate([self._recent, compute_rhythm_probabilities(rhythm_logits)])
        self._recent = history[count:]

        def average_classes(columns: list[int], beat_count: int) -> FloatArray:
            return _normalize_rows(compute_rolling_sum(history[:, columns], beat_count)[-count:])

        atrial = average_classes(list(range(_ATRIAL_COUNT)), _AF_BEATS)
        afib, aflutter = atrial[:, _FIBRILLATING].T
        organized = average_classes([*_ORGANIZED], _ORGANIZED_BEATS)
        block = 1 - history[-count:, _ATRIAL_COUNT + AvConduction.NORMAL]
        conditions: tuple[Mask, ...] = (
            np.stack([afib + aflutter < _AF_OFFSET, afib + aflutter > _AF_ONSET], axis=1),
            np.stack([afib > 1.5 * aflutter, aflutter > 1.5 * afib], axis=1),
            organized > np.array(_ORGANIZED_ONSETS),
            np.stack([block < _BLOCK_OFFSET, block > _BLOCK_ONSET], axis=1),
        )
        states = [_hold_last_state(mask, state) for mask, state in zip(conditions, self._states, strict=True)]
        self._states = [int(state[-1]) for state in states]
        block_type = average_classes([_ATRIAL_COUNT + code for code in _BLOCKS], _BLOCK_TYPE_BEATS).argmax(axis=1)
        support = average_classes(list(range(_ATRIAL_COUNT)), _ORGANIZED_BEATS)
        return _combine_states(*states, block_type, support)


def decode_rhythms_offline(rhythm_logits: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the most likely `AtrialRhythm` and `AvConduction` codes of a whole recording's beats."""
    atrial, av = np.hsplit(compute_rhythm_probabilities(rhythm_logits), [_ATRIAL_COUNT])
    fibrillating, block = atrial[:, _FIBRILLATING].sum(axis=1), 1 - av[:, AvConduction.NORMAL]
    states = [
        _find_best_path(probabilities, switch_cost)
        for probabilities, switch_cost in (
            (np.stack([1 - fibrillating, fibrillating], axis=1), _AF_SWITCH_COST),
            (atrial[:, _FIBRILLATING] + (1 - fibrillating[:, None]) * [0.51, 0.49], _FLUTTER_SWITCH_COST),
            (_normalize_rows(atrial[:, _ORGANIZED]), _ORGANIZED_SWITCH_COST),
            (np.stack([1 - block, block], axis=1), _BLOCK_SWITCH_COST),
            (av[:, _BLOCKS] + (1 - block[:, None]) * [0.34, 0.33, 0.33], _BLOCK_TYPE_SWITCH_COST),
        )
    ]
    support = _normalize_rows(compute_rolling_sum(np.pad(atrial, ((0, 4), (0, 0))), 8)[4:])
    return _combine_states(*states, support)


def compute_rhythm_probabilities(rhythm_logits: FloatArray) -> FloatArray:
    """Return the probabilities of the atrial rhythms, and then of the AV conduction classes."""
    heads = np.hsplit(rhythm_logits.astype(np.float32) + _PRIOR, [_ATRIAL_COUNT])
    return np.concatenate([compute_softmax(head) for head in heads], axis=1)


def _normalize_rows(values: FloatArray) -> FloatArray:
    # Python's sum adds the columns in one order, whatever the number of rows.
    normalized: FloatArray = values / np.asarray(sum(values.T) + 1e-12)[:, None]
    return normalized


def _combine_states(*states: np.ndarray) -> tuple[IntArray, IntArray]:
    is_fibrillating, flutter, organized, is_blocked, block_type, support = states
    atrial = np.where(is_fibrillating, np.take(_FIBRILLATING, flutter), np.take(_ORGANIZED, organized))
    av = np.where(is_blocked & (1 - is_fibrillating), np.take(_BLOCKS, block_type), AvConduction.NORMAL)
    is_guess = (atrial == AtrialRhythm.SINUS) & (support[:, AtrialRhythm.SINUS] < _MIN_SINUS_PROBABILITY)
    return np.where(is_guess, AtrialRhythm.UNDETERMINED, atrial).astype(np.uint8), av.astype(np.uint8)


def _hold_last_state(conditions: Mask, initial: int) -> IntArray:
    """Return, for each row, the column that was last true."""
    last = np.maximum.accumulate(np.where(conditions.any(axis=1), np.arange(1, len(conditions) + 1), 0))
    return np.insert(conditions.argmax(axis=1), 0, initial)[last].astype(np.uint8)


def _find_best_path(probabilities: FloatArray, switch_cost: float) -> IntArray:
    """Run Viterbi's algorithm over runs of rows with the same most likely class, which keeps the loop short."""
    if not len(probabilities):
        return np.empty(0, np.uint8)
    starts = np.flatnonzero(np.diff(probabilities.argmax(axis=1), prepend=-1))
    scores, choices = [0.0] * probabilities.shape[1], []
    for evidence in np.add.reduceat(np.log(probabilities + _MIN_PROBABILITY), starts).tolist():
        best = max(scores)
        floor = best - switch_cost
        choices.append((scores.index(best), [score < floor for score in scores]))
        scores = [max(score, floor) + value for score, value in zip(scores, evidence, strict=True)]
    state, path = scores.index(max(scores)), []
    for best_state, switched in reversed(choices):
        path.append(state)
        state = best_state if switched[state] else state
    return np.repeat(np.array(path[::-1], np.uint8), np.diff(starts, append=len(probabilities)))
