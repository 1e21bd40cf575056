"""Training datasets in a data directory, and a cache of their examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from ecgwin.core.progress import Progress, make_partial_progress
from ecgwin.formats.corpus import CorpusEntry, find_records
from ecgwin.storage.edits import list_labeled_recordings
from ecgwin.storage.recording_info import RecordingInfo
from ecgwin.storage.store import Store
from ecgwin.training.example_extraction import ExampleExtractor
from ecgwin.training.examples import Examples


@dataclass(frozen=True)
class Dataset:
    """The train-split records of one database."""

    directory: Path
    entries: tuple[CorpusEntry, ...]


type TrainingSource = int | Dataset
"""A stored recording's id, or a database."""


def find_datasets(directory: Path) -> list[Dataset]:
    entries = sorted(find_records(directory, "train"), key=lambda entry: entry.header.parent)
    by_directory = groupby(entries, lambda entry: entry.header.parent)
    return [Dataset(path, tuple(group)) for path, group in by_directory]


def list_trainable_recordings(store: Store) -> list[RecordingInfo]:
    """Return the labeled recordings that are neither simulated nor in the trash."""
    with store.db.begin_transaction(writable=False) as db:
        labeled_ids = set(list_labeled_recordings(db))
    return [info for info in store.recordings.list_recordings() if info.id in labeled_ids and not info.simulated]


class ExampleCache:
    """Caches the examples of the last selected sources, since reading a database is slow."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache: dict[tuple[ExampleExtractor, TrainingSource], Examples] = {}

    def invalidate_recordings(self) -> None:
        """Drop the examples of stored recordings, whose labels may have changed."""
        self._cache = {key: cached for key, cached in list(self._cache.items()) if isinstance(key[1], Dataset)}

    def load_examples(
        self, extractor: ExampleExtractor, sources: Sequence[TrainingSource], progress: Progress
    ) -> Examples:
        cached = self._cache = {key: item for key, item in list(self._cache.items()) if key[1] in sources}
        for index, source in enumerate(sources):
            source_progress = make_partial_progress(progress, index, len(sources))
            if (extractor, source) in cached:
                continue
            if isinstance(source, Dataset):
                cached[extractor, source] = extractor.extract_from_records(source.entries, source_progress)
            else:
                cached[extractor, source] = extractor.extract_from_recording(self._store, source, source_progress)
        return Examples.concatenate_parts(
            [extractor.create_empty(), *(cached[extractor, source] for source in sources)]
        )

    def load_with_controls(
        self, extractor: ExampleExtractor, sources: Sequence[TrainingSource], progress: Progress
    ) -> Examples:
        """Return the examples of `sources`, plus other patients' uncorrected beats to detect regressions."""
        selected = self.load_examples(extractor, sources, make_partial_progress(progress, 0, 2))
        recording_ids = [source for source in sources if isinstance(source, int)]
        return Examples.concatenate_parts(
            [selected, extractor.extract_controls(self._store, recording_ids, make_partial_progress(progress, 1, 2))]
        )
