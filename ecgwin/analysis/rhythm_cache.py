"""Recompute the rhythms of only those blocks of a recording that a clinician's edits touch."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ecgwin.analysis.relabeling import recompute_rhythms
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.results import Beats, Episode, PWaves, Reading

BLOCK_S = 4 * 3600
CONTEXT_BEATS = 128
"""Beats read on either side of a block. The rhythm rules' longest window is 32 beats."""


@dataclass(frozen=True, eq=False)
class _Inputs:
    """What the edits can change in a block and its context."""

    time_s: FloatArray
    kind: IntArray
    marked: Sequence[Episode]

    def matches_inputs(self, other: _Inputs) -> bool:
        is_same_marked = list(self.marked) == list(other.marked)
        return is_same_marked and np.array_equal(self.kind, other.kind) and np.array_equal(self.time_s, other.time_s)


@dataclass(frozen=True, eq=False)
class _Block:
    inputs: _Inputs
    rhythm: IntArray
    atrial: IntArray
    av: IntArray
    episodes: Sequence[Episode]
    p_waves: PWaves


class RhythmCache:
    """`recompute_rhythms` for successive corrections of one result. Its output does not depend on earlier calls."""

    def __init__(self, original: Reading, block_s: float = BLOCK_S) -> None:
        self._original = original
        starts_s = np.arange(block_s, original.duration_s, block_s).tolist()
        self._ranges_s = list(zip([-np.inf, *starts_s], [*starts_s, np.inf], strict=True))
        self._recomputed: dict[int, _Block] = {}

    def recompute_reading(self, beats: Beats, marked: Sequence[Episode]) -> Reading:
        """Return the original result with `beats` and their rhythms. `marked` must be disjoint and in time order."""
        blocks = [self._get_block(index, beats, marked) for index in range(len(self._ranges_s))]
        episodes: list[Episode] = []
        for block in blocks:
            if is_continued := bool(episodes and block.episodes and episodes[-1].rhythm == block.episodes[0].rhythm):
                episodes[-1] = replace(episodes[-1], end_s=block.episodes[0].end_s)
            episodes += block.episodes[is_continued:]
        rhythm, atrial, av = map(
            np.concatenate, zip(*((item.rhythm, item.atrial, item.av) for item in blocks), strict=True)
        )
        return replace(
            self._original,
            beats=replace(beats, rhythm=rhythm, atrial=atrial, av=av),
            episodes=tuple(episodes),
            p_waves=PWaves.concatenate_parts([block.p_waves for block in blocks]),
        )

    def _get_block(self, index: int, beats: Beats, marked: Sequence[Episode]) -> _Block:
        first, stop = np.searchsorted(beats.time_s, self._ranges_s[index]).tolist()
        start_s = beats.time_s[first - CONTEXT_BEATS] if first > CONTEXT_BEATS else -np.inf
        end_s = beats.time_s[stop + CONTEXT_BEATS] if stop + CONTEXT_BEATS < len(beats) else np.inf
        beats = _select_rows(beats, start_s, end_s)
        inputs = _Inputs(beats.time_s, beats.kind, _select_episodes(marked, start_s, end_s))
        if (block := self._recomputed.get(index)) and block.inputs.matches_inputs(inputs):
            return block
        original = self._original
        reading = replace(
            original,
            beats=_select_rows(original.beats, start_s, end_s),
            episodes=tuple(_select_episodes(original.episodes, start_s, end_s)),
            gaps=tuple(gap for gap in original.gaps if gap[0] < end_s and gap[1] > start_s),
            p_waves=_select_rows(original.p_waves, start_s, end_s),
        )
        # An older result follows other rules, and one recording must not mix the two.
        if original.predates_av_block or not inputs.matches_inputs(
            _Inputs(reading.beats.time_s, reading.beats.kind, ())
        ):
            reading = recompute_rhythms(reading, beats, inputs.marked)
        # Copies, because a view would keep this edit's whole arrays in memory.
        inputs = replace(inputs, time_s=beats.time_s.copy(), kind=beats.kind.copy())
        self._recomputed[index] = _crop_block(inputs, reading, *self._ranges_s[index])
        return self._recomputed[index]


def _crop_block(inputs: _Inputs, reading: Reading, start_s: float, end_s: float) -> _Block:
    beats, episodes = (
        _select_rows(reading.beats, start_s, end_s),
        list(_select_episodes(reading.episodes, start_s, end_s)),
    )
    if episodes:
        episodes[0] = replace(episodes[0], start_s=max(episodes[0].start_s, start_s))
        episodes[-1] = replace(episodes[-1], end_s=min(episodes[-1].end_s, end_s))
    return _Block(inputs, beats.rhythm, beats.atrial, beats.av, episodes, _select_rows(reading.p_waves, start_s, end_s))


def _select_rows[Table: (Beats, PWaves)](table: Table, start_s: float, end_s: float) -> Table:
    return table[slice(*np.searchsorted(table.time_s, [start_s, end_s]))]


def _select_episodes(episodes: Sequence[Episode], start_s: float, end_s: float) -> Sequence[Episode]:
    first = bisect_right(episodes, start_s, key=lambda item: item.end_s)
    return episodes[first : bisect_left(episodes, end_s, key=lambda item: item.start_s)]
