"""Data sources for exploration: files and stored recordings, in named groups."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ecgwin import formats
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Reading
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.explore.electrode_maps import Fiducials, read_map
from ecgwin.review.corrections import DELETION_TOLERANCE_S

if TYPE_CHECKING:
    from ecgwin.analysis.classification.classifier_head import ClassifierHead
    from ecgwin.review.session import ReviewSession
    from ecgwin.storage.store import Store

MAX_CLINICAL_LEADS = 18
PSEUDONYM_SAMPLES = 4096


@dataclass(eq=False)
class Source:
    name: str
    recording: Recording
    patient: str
    """Equal for the recordings of one person."""
    origin: str = ""
    """Its path or recording ID, which distinguishes sources with equal names."""
    session: ReviewSession | None = None
    """A stored recording's corrections. A file has none."""
    head: ClassifierHead | None = None
    label: str = ""
    bad: frozenset[str] = frozenset()
    fiducials: tuple[Fiducials, ...] = ()
    is_map: bool = False
    """Whether beats are detected across all electrodes, instead of by the model on one lead."""
    simulated: bool = False
    site: FloatArray | None = None
    """Where the heart was paced."""
    stated_rate_hz: float | None = None
    fingerprint: str | None = None
    """A file's signal fingerprint, cached when its study is first saved."""
    exports_file_name: bool = False
    _reading: Reading | None = field(default=None, repr=False)

    @property
    def export_name(self) -> str:
        """The name in exported tables and figures. A pseudonym by default, since files are named after patients."""
        return self.name if not self.session and (self.exports_file_name or self.simulated) else self.pseudonym

    @cached_property
    def pseudonym(self) -> str:
        """For a file, a digest of its signal, which is the same in every run and after a rename."""
        if self.session:
            return f"{self.patient}, {self.origin}"
        digest = hashlib.sha256()
        for lead in self.recording.leads:
            start = len(lead.samples) // 2  # Many recordings start with the same flat line or calibration pulse.
            digest.update(np.asarray(lead.samples[start : start + PSEUDONYM_SAMPLES], "<f4").tobytes())
        return f"file {digest.hexdigest()[:10]}"

    @property
    def leads(self) -> list[Lead]:
        return [lead for lead in self.recording.leads if lead.name not in self.bad]

    @property
    def lead(self) -> Lead:
        """The lead that is analyzed and displayed."""
        return self.session.lead if self.session and self.session.is_analyzed else self.leads[0]

    def get_reading(self, progress: Progress = ignore_progress) -> Reading:
        """Return the current result, analyzing the recording first if necessary."""
        if self.session:
            from ecgwin.services.analysis import ensure_analyzed

            return ensure_analyzed(self.session, progress).reading
        if self._reading is None:
            from ecgwin.analysis.offline import analyze

            self._reading = analyze(self.lead, head=self.head, progress=progress)
        return self._reading

    def get_kinds_at(self, times_s: FloatArray) -> IntArray:
        """Return the current `Beat` code at each time; unknown where the beat was deleted."""
        if self.is_map or not len(beats := self.get_reading().beats):
            return np.full(len(times_s), Beat.UNKNOWN, np.uint8)
        rows = find_nearest_indices(beats.time_s, times_s, DELETION_TOLERANCE_S)
        return np.where(rows >= 0, beats.kind[rows], Beat.UNKNOWN).astype(np.uint8)


type GroupedSources = Sequence[tuple[str, Source]]
"""Sources in input order, each with the name of its group."""


@dataclass(frozen=True, eq=False)
class BeatList:
    """Beats of several sources: one row each in every array."""

    sources: tuple[Source, ...]
    source: IntArray
    time_s: FloatArray

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: IntArray) -> BeatList:
        return BeatList(self.sources, self.source[rows], self.time_s[rows])

    def iter_by_source(self) -> Iterator[tuple[Source, FloatArray]]:
        """Yield each source that has beats here, with their distinct times in order."""
        for index in np.unique(self.source):
            yield self.sources[index], np.unique(self.time_s[self.source == index])

    def get_kinds(self) -> IntArray:
        kinds = np.empty(len(self), np.uint8)
        for index in np.unique(self.source):
            rows = self.source == index
            kinds[rows] = self.sources[index].get_kinds_at(self.time_s[rows])
        return kinds


def open_file(path: Path, rate_hz: float | None = None, every_channel: bool = False) -> Source:
    """Open a `ts` map or any ECG file. Without a subject, it counts as a separate patient."""
    origin = str(path.resolve())
    if electrode_map := read_map(path, rate_hz):
        if len(electrode_map.bad) == len(electrode_map.recording.leads):
            raise EcgError(f"all {len(electrode_map.bad)} electrodes are marked bad")
        return Source(
            path.name, electrode_map.recording, origin, origin,
            label=electrode_map.label, bad=electrode_map.bad, fiducials=electrode_map.fiducials, is_map=True,
            stated_rate_hz=rate_hz,
        )  # fmt: skip
    recording = formats.read(path, rate_hz, every_channel=every_channel)
    patient = recording.subject and (recording.subject.record_number or recording.subject.name)
    is_map = len(recording.leads) > MAX_CLINICAL_LEADS
    return Source(path.name, recording, patient or origin, origin, is_map=is_map, stated_rate_hz=rate_hz)


def open_stored_recording(store: Store, recording_id: int) -> Source:
    """Open a stored recording with its shared review session."""
    from ecgwin.review.session import ReviewSession

    info, session = store.recordings.get_info(recording_id), ReviewSession.get_shared(store, recording_id)
    origin = f"recording {recording_id}"
    name = f"{info.patient}, {origin}"
    return Source(name, session.recording, f"patient {info.patient_id}", origin, session, simulated=info.simulated)


def make_names_unique(sources: list[Source]) -> list[Source]:
    """Prefix the parent directory to each duplicate file name."""
    names = Counter(name for name, _ in {(source.name, source.origin) for source in sources})
    for source in sources:
        if names[source.name] > 1 and not source.session:
            source.name = "/".join(Path(source.origin).parts[-source.name.count("/") - 2 :])
    return sources


def replace_source_names(messages: Sequence[str], sources: Sequence[Source]) -> list[str]:
    """Replace each source's name and path in `messages` with its `export_name`."""
    by_text = {text: source for source in sources for text in (source.name, source.origin) if text}
    pattern = "|".join(rf"(?<!\w){re.escape(text)}(?!\w)" for text in sorted(by_text, key=len, reverse=True))
    return [re.sub(pattern, lambda match: by_text[match[0]].export_name, message) for message in messages]


def map_sources[Result](
    members: GroupedSources, function: Callable[[Source, Progress], Result], skipped: list[str], progress: Progress
) -> list[tuple[str, Source, Result]]:
    """Return each source's group and result. A failure is appended to `skipped`, and the rest continue."""
    results = []
    for index, (group, source) in enumerate(members):
        progress(index / len(members))
        try:
            source_progress = make_partial_progress(progress, index, len(members))
            results.append((group, source, function(source, source_progress)))
        except EcgError as error:
            skipped.append(f"{source.name}: {error}")
    if not results:
        raise EcgError("; ".join(skipped[:3]) or "there is no recording to explore")
    return results
