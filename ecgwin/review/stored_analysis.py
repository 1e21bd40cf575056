"""A stored recording's analysis result, with a clinician's edits applied."""

import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Beats, Reading
from ecgwin.review.alarms import merge_logged_alarms
from ecgwin.review.corrections import (
    CorrectedResult,
    is_adaptation_enabled,
)
from ecgwin.review.corrector import Corrector
from ecgwin.review.history import EditHistory
from ecgwin.review.interval_trend import IntervalTrend, IntervalTrendCache
from ecgwin.review.waveforms import PackedWaveforms, deserialize_waveforms, pack_waveforms, serialize_waveforms
from ecgwin.storage.analysis_results import COVERAGE_TOLERANCE_S
from ecgwin.storage.database import StorageError
from ecgwin.storage.store import Store

MIN_CACHED_BEATS = 20_000
"""The waveforms of fewer beats are extracted too quickly to be worth storing."""


def get_analyzed_leads(recording: Recording, reading: Reading) -> list[Lead]:
    """Return the primary lead, then the other analyzed leads."""
    return [recording.lead(name) for name in dict.fromkeys((reading.lead, *reading.leads))]


class StoredAnalysis(EditHistory):
    """Loads and stores the result, and caches what is derived from it. Thread-safe."""

    _instances: ClassVar[WeakValueDictionary[tuple[int, int], Any]] = WeakValueDictionary()
    _instances_lock = threading.Lock()

    def __init__(self, store: Store, recording_id: int, verify: bool = True) -> None:
        super().__init__(store, recording_id)
        self.recording = store.recordings.open_recording(recording_id, verify)
        original = store.results.load_result(recording_id, with_features=is_adaptation_enabled(self.edits))
        self._original = self._merge_logged_alarms(original)
        self._correction_lock = threading.Lock()
        self._corrected: CorrectedResult | None = None
        self._corrector: Corrector | None = None
        self._trend_cache = IntervalTrendCache()
        self._summarized = (self._original, self.edits)

    @classmethod
    def get_shared(cls, store: Store, recording_id: int, verify: bool = True) -> Self:
        """Return the recording's open session, or a new one, so that all workspaces share one undo history."""
        if verify:  # This reads the whole signal, so it must not hold the lock that all recordings share.
            store.recordings.get_info(recording_id)
            store.recordings.verifier.verify_recording(recording_id)
        with cls._instances_lock:
            session: Self | None = cls._instances.get((id(store), recording_id))
            if session:
                # The recording's length, markers or patient may have changed.
                session.recording = store.recordings.open_recording(recording_id, verify)
            else:
                session = cls._instances[id(store), recording_id] = cls(store, recording_id, verify)
            return session

    @property
    def is_analyzed(self) -> bool:
        """Whether an analysis result exists and covers the whole recording."""
        return bool(self._original and self._original.duration_s >= self.lead.duration_s - COVERAGE_TOLERANCE_S)

    def save_result(self, original: Reading) -> None:
        """Store a new analysis result. Existing edits apply to it."""
        self.store.results.save_result(self.recording_id, original)
        self._original = self._merge_logged_alarms(original)
        self._notify_listeners()

    @property
    def lead(self) -> Lead:
        return self.recording.lead(self._original.lead if self._original else None)

    @property
    def analyzed_leads(self) -> list[Lead]:
        return get_analyzed_leads(self.recording, self.original_reading)

    @property
    def original_reading(self) -> Reading:
        if self._original is None:
            raise EcgError(f"recording {self.recording_id} has not been analyzed yet")
        return self._original

    @property
    def reading(self) -> Reading:
        return self.get_corrected().reading

    def get_corrected(self) -> CorrectedResult:
        """Return the result with all edits applied, cached until the next edit."""
        with self._correction_lock:
            original, edits = self.original_reading, self.edits
            cached = self._corrected
            if not cached or cached.original is not original or cached.edits is not edits:
                cached = self._corrected = self._get_corrector(original).apply_edits(edits)
            return cached

    def get_relabeled_beats(self) -> Beats:
        """Return the beats of `reading` without waiting for their rhythms to be derived again."""
        with self._correction_lock:
            return self._get_corrector(self.original_reading).apply_labels(self.edits)

    def _get_corrector(self, original: Reading) -> Corrector:
        if not self._corrector or self._corrector.original is not original:
            load_features = partial(self.store.results.load_features, self.recording_id, original)
            self._corrector = Corrector(original, load_features)
        return self._corrector

    def load_waveforms(self, original: Reading, progress: Progress = ignore_progress) -> dict[int, PackedWaveforms]:
        """Return the waveforms of the detected beats. A long recording's are extracted once, and stored."""
        if arrays := self.store.results.load_waveforms(self.recording_id, original):
            return deserialize_waveforms(arrays)
        waveforms = pack_waveforms(get_analyzed_leads(self.recording, original), original.beats.time_s, progress)
        if len(original.beats) >= MIN_CACHED_BEATS:
            with suppress(StorageError):  # A full disk must not prevent the review.
                self.store.results.save_waveforms(self.recording_id, original, serialize_waveforms(waveforms))
        return waveforms

    def measure_interval_trend(self, progress: Progress = ignore_progress) -> IntervalTrend:
        """Return the trend of the corrected result. The first call reads the signal and can take seconds."""
        return self._trend_cache.measure_trend(self.analyzed_leads, self.reading, progress)

    def update_timeline(self) -> None:
        """Update the findings in the patient's timeline from the corrected result."""
        state = (self._original, self.edits)
        if state != self._summarized:
            self.store.results.save_summary(self.recording_id, self.reading)
            self._summarized = state

    def _merge_logged_alarms(self, original: Reading | None) -> Reading | None:
        """Add the logged bedside alarms; some, such as lead-off, cannot be derived from the samples."""
        logged = [entry.alarm for entry in self.store.alarms.list_alarms(recording_id=self.recording_id)]
        return (
            replace(original, alarms=merge_logged_alarms(original.alarms, logged)) if original and logged else original
        )
