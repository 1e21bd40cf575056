"""The beats and trends that the monitor stores while it records.

They are in the recording's signal file, as one result per page of `PAGE_S`, so that a save rewrites only the last
page. The page's index is in the result's `lead` column.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecgwin.core.results import Beats
from ecgwin.core.trend import Trend
from ecgwin.storage import serializers
from ecgwin.storage.database import CorruptDataError
from ecgwin.storage.result_arrays import read_result, write_result
from ecgwin.storage.signal_file import SignalFile
from ecgwin.storage.signal_files import SignalFileManager

PAGE_S = 600
_BEATS_ROLE, _TREND_ROLE = "live beats", "live trend"


def write_live_page(file: SignalFile, page_index: int, beats: Beats, trend: Trend) -> None:
    with file.begin_transaction():
        write_result(file, _BEATS_ROLE, str(page_index), "{}", serializers.serialize_reference_beats(beats))
        write_result(file, _TREND_ROLE, str(page_index), "{}", {"rows": trend.to_rows()})


class LiveResultRepository:
    def __init__(self, files: SignalFileManager) -> None:
        self._files = files

    def load_beats(self, recording_id: int, start_s: float, end_s: float) -> Beats:
        page_indices = range(int(max(start_s, 0) // PAGE_S), int(end_s // PAGE_S) + 1)
        pages = self._iterate_pages(recording_id, _BEATS_ROLE, page_indices)
        beats = Beats.concatenate_parts([serializers.deserialize_reference_beats(arrays) for arrays in pages])
        return beats[slice(*np.searchsorted(beats.time_s, [start_s, end_s]))]

    def load_trend(self, recording_id: int, duration_s: float) -> Trend:
        pages = self._iterate_pages(recording_id, _TREND_ROLE, range(int(duration_s // PAGE_S) + 1))
        return Trend.from_rows(np.concatenate([np.empty(0), *(arrays["rows"].ravel() for arrays in pages)]))

    def _iterate_pages(
        self, recording_id: int, role: str, page_indices: Iterable[int]
    ) -> Iterator[dict[str, NDArray[Any]]]:
        """Yield the arrays of each stored page. A damaged page is left out, like one that was never saved."""
        with suppress(CorruptDataError), closing(self._files.open(recording_id)) as file:
            for page_index in page_indices:
                with suppress(CorruptDataError):
                    if page := read_result(file, role, str(page_index)):
                        yield page[1]
