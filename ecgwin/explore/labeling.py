"""Relabel beats across recordings, on the same undo stacks that Review uses."""

from collections.abc import Sequence

from ecgwin.core.formatting import BEAT_NAMES, format_count
from ecgwin.core.labels import Beat
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.explore.sources import BeatList, Source
from ecgwin.review.corrections import DELETION_TOLERANCE_S
from ecgwin.review.session import ReviewSession


class BeatLabeler:
    """Groups the per-recording edits of one selection into a single undo step."""

    def __init__(self) -> None:
        self.sessions: list[ReviewSession] = []
        self._edit_groups: dict[int, set[int]] = {}

    def set_sources(self, sources: Sequence[Source]) -> None:
        self.sessions = [source.session for source in sources if source.session]

    def relabel_beats(self, beats: BeatList, kind: Beat) -> str:
        """Label the beats that belong to stored recordings, and return a status message."""
        edit_group, total = set[int](), 0
        for source, times_s in beats.iter_by_source():
            if source.session:
                # Labeling a beat that has since been deleted would bring it back.
                present_s = source.session.reading.beats.time_s
                rows = find_nearest_indices(present_s, times_s, DELETION_TOLERANCE_S)
                if len(times_s := present_s[rows[rows >= 0]]):
                    edit = source.session.relabel_beats(times_s, kind)
                    source.session.update_timeline()
                    edit_group.add(edit.id)
                    self._edit_groups[edit.id] = edit_group
                    total += len(times_s)
        return f"Labeled {format_count(total, 'beat')} as {BEAT_NAMES[kind].lower()}"

    def navigate_history(self, forward: bool) -> str:
        """Undo the latest edit to any of the recordings, or redo the next if `forward`."""
        pending = {edit.id: s for s in self.sessions if (edit := s.next_redo if forward else s.next_undo)}
        if not pending:
            return ""
        first, summaries = (min if forward else max)(pending), []
        for edit_id in self._edit_groups.get(first, {first}) & pending.keys():
            session = pending[edit_id]
            if edit := session.redo() if forward else session.undo():
                summaries.append(edit.summary)
            session.update_timeline()
        return f"{'Redid' if forward else 'Undid'}: {'; '.join(summaries[:3])}"
