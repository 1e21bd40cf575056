"""Extract training examples from annotated records and labeled recordings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ecgwin import formats
from ecgwin.analysis.classic.chain import iter_beat_windows
from ecgwin.analysis.lead_selection import select_leads
from ecgwin.analysis.relabeling import BEAT_MATCH_TOLERANCE_S
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.core.recording import Lead
from ecgwin.core.results import Beats
from ecgwin.dsp.beat_windows import WINDOW_SAMPLES
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.formats.corpus import CorpusEntry
from ecgwin.review.corrections import CorrectedResult, resolve_marked_episodes
from ecgwin.review.session import ReviewSession
from ecgwin.services.analysis import ensure_analyzed
from ecgwin.services.model_registry import ModelRole
from ecgwin.storage.patients import PatientKind
from ecgwin.storage.store import Store
from ecgwin.training.examples import MAX_PER_CLASS, UNLABELED, Examples, LabelSource, StringArray
from ecgwin.training.head_examples import FEATURES, build_head_examples
from ecgwin.training.paper_labels import CustomClass, label_beats, label_episodes, label_strip

# The paper's leads, II and V5, and the one that hand-held devices record.
OTHER_LEADS = ("i", "ii", "mlii", "v5")
# Classes with few patients are also seen along the axes between leads I, II and V5.
RARE_CLASSES = {"lbbb", "rbbb", "paced", "aflutter"}
LEAD_COMBINATIONS = ((-0.5, 1, 0), (1, 1, 0), (0, 1, 1), (-1, 2, 1))
# Every window of a very long recording would not fit in memory.
LONG_RECORDING_S, MAX_PER_BLOCK = 30 * 3600, 30
MAX_CONTROL_PATIENTS = 12
CONTROL_DURATION_S = 1800


@dataclass(frozen=True)
class ExampleExtractor:
    """Extracts the examples for one model role. Custom classes apply only to the classic network."""

    role: ModelRole
    custom_classes: tuple[CustomClass, ...] = ()
    max_per_class: int = MAX_PER_CLASS

    def create_empty(self) -> Examples:
        width = WINDOW_SAMPLES if self.role == ModelRole.CLASSIC else FEATURES.stop
        return Examples.from_patient(np.empty((0, width)), np.empty(0, object), "")

    def extract_from_records(self, entries: Sequence[CorpusEntry], progress: Progress = ignore_progress) -> Examples:
        parts = [self.create_empty()]
        for index, entry in enumerate(entries):
            progress(index / len(entries))
            if entry.find_annotations() or (entry.labels and self.role == ModelRole.CLASSIC):
                try:
                    parts += [part.sample_per_class(self.max_per_class) for part in self._extract_from_record(entry)]
                except EcgError as error:
                    raise EcgError(f"{entry.header}: {error}") from None
        return Examples.concatenate_parts(parts)

    def extract_from_recording(
        self, store: Store, recording_id: int, progress: Progress = ignore_progress, is_control: bool = False
    ) -> Examples:
        """Return a stored recording's beats, with manual labels where present and automatic ones elsewhere.

        If `is_control`, return only the automatic labels, to measure what a new model changes.
        """
        session = ReviewSession.get_shared(store, recording_id)
        corrected = (session if is_control else ensure_analyzed(session, progress)).get_corrected()
        kind_source, rhythm_source, is_used = _get_label_sources(corrected, is_control)
        lead, beats, patient = session.lead, corrected.reading.beats, _get_patient_key(store, recording_id)
        if not is_used.all():
            beats, kind_source, rhythm_source = beats[is_used], kind_source[is_used], rhythm_source[is_used]
        if self.role == ModelRole.READER:
            examples = build_head_examples(
                session.analyzed_leads, beats, patient, (kind_source, rhythm_source), progress
            )
            return examples.sample_per_class(self.max_per_class)
        labels, manual = label_beats(beats), (kind_source == LabelSource.MANUAL) | (rhythm_source == LabelSource.MANUAL)
        labels[beats.rhythm == Rhythm.NOISE] = UNLABELED
        if is_control:
            lead = replace(lead, samples=lead.between(0, min(CONTROL_DURATION_S, lead.duration_s)))
        else:
            self._apply_custom_classes(labels, beats, manual, recording_id)
        label_source = np.where(manual, LabelSource.MANUAL, LabelSource.AUTOMATIC)
        return _build_classic_examples(lead, beats.time_s, labels, patient, label_source, progress).sample_per_class(
            self.max_per_class
        )

    def extract_controls(
        self, store: Store, excluded_ids: Sequence[int], progress: Progress = ignore_progress
    ) -> Examples:
        """Return uncorrected beats of the latest other patients."""
        listed = store.recordings.list_recordings()
        excluded_patients = {info.patient_id for info in listed if info.id in excluded_ids}
        usable = (info for info in listed if info.findings is not None and not info.simulated)
        latest: dict[int, int] = {}
        for info in usable:
            is_needed = info.patient_id not in {*excluded_patients, *latest} and len(latest) < MAX_CONTROL_PATIENTS
            # A monitored recording has findings before it has an analysis result.
            if is_needed and store.results.load_result(info.id, with_features=False):
                latest[info.patient_id] = info.id
        parts = [self.create_empty()]
        for index, recording_id in enumerate(latest.values()):
            item_progress = make_partial_progress(progress, index, len(latest))
            parts.append(self.extract_from_recording(store, recording_id, item_progress, is_control=True))
        return Examples.concatenate_parts(parts)

    def _extract_from_record(self, entry: CorpusEntry) -> Iterator[Examples]:
        recording = formats.read(entry.header)
        primary, *others = recording.leads
        beats, episodes = (
            formats.read_annotations(entry.header) if entry.find_annotations() else (Beats.create_empty(), ())
        )
        if self.role == ModelRole.READER:
            if len(beats):
                sources = np.full(len(beats), LabelSource.MANUAL, np.uint8)
                yield build_head_examples(
                    select_leads(recording), beats, entry.patient, (sources, sources), ignore_progress
                )
            return
        labels = label_beats(beats)
        self._apply_custom_classes(labels, beats, np.ones(len(beats), bool))
        extra_leads = [lead for lead in others if lead.name.casefold() in OTHER_LEADS]
        for lead in (
            primary,
            *extra_leads,
            *(_derive_leads([primary, *extra_leads]) if entry.labels & RARE_CLASSES else ()),
        ):
            label_source = LabelSource.MANUAL if lead is primary else LabelSource.OTHER_LEAD
            if len(beats):
                yield _build_classic_examples(
                    lead, beats.time_s, labels, entry.patient, np.full(len(beats), label_source)
                )
            else:
                time_s, inputs = map(np.concatenate, zip(*iter_beat_windows(lead), strict=True))
                names = label_episodes(time_s, episodes) if episodes else label_strip(time_s, entry.labels)
                yield Examples.from_patient(inputs, names, entry.patient, label_source)

    def _apply_custom_classes(
        self, labels: StringArray, beats: Beats, manual: Mask, recording_id: int | None = None
    ) -> None:
        """Relabel beats as the custom classes. A recording assigned to one counts as manually labeled."""
        for custom_class in self.custom_classes:
            of_kind = (labels != UNLABELED) & (True if custom_class.kind is None else beats.kind == custom_class.kind)
            if recording_id in custom_class.recording_ids:
                labels[of_kind], manual[of_kind] = custom_class.name, True
            elif not custom_class.recording_ids:
                labels[of_kind & (labels != "vt")] = custom_class.name


def _get_patient_key(store: Store, recording_id: int) -> str:
    """Return the patient's key. Unidentified patients share one, since they may be the same person."""
    patient = store.patients.get_patient(store.recordings.get_info(recording_id).patient_id)
    return f"stored-{patient.id if patient.kind == PatientKind.PERSON else 'unidentified'}"


def _derive_leads(leads: Sequence[Lead]) -> list[Lead]:
    named = {lead.name.casefold(): lead for lead in leads if lead.rate_hz == leads[0].rate_hz}
    if not {"i", "ii", "v5"} <= named.keys():
        return []
    samples = np.array([named[name].between(0, leads[0].duration_s) for name in ("i", "ii", "v5")])
    return [Lead("blend", leads[0].rate_hz, blend) for blend in np.einsum("bl,ls->bs", LEAD_COMBINATIONS, samples)]


def _build_classic_examples(
    lead: Lead,
    time_s: FloatArray,
    labels: StringArray,
    patient: str,
    label_source: IntArray,
    progress: Progress = ignore_progress,
) -> Examples:
    """Label the windows that the classic chain segments, so that training inputs match inference inputs."""
    labels, label_source = np.append(labels, UNLABELED), np.append(label_source, LabelSource.AUTOMATIC)
    parts = []
    for detected_s, inputs in iter_beat_windows(lead):
        rows = find_nearest_indices(time_s, detected_s, BEAT_MATCH_TOLERANCE_S)
        part = Examples.from_patient(inputs, labels[rows], patient, label_source[rows])
        parts.append(part.sample_per_class(MAX_PER_BLOCK) if lead.duration_s > LONG_RECORDING_S else part)
        progress(min(float(detected_s.max(initial=0)) / max(lead.duration_s, 1), 1))
    return Examples.concatenate_parts(parts)


def _get_label_sources(corrected: CorrectedResult, is_control: bool) -> tuple[IntArray, IntArray, Mask]:
    """Return the `LabelSource` of each beat's type and of its rhythm, and a mask of the beats to use."""
    beats, rows = corrected.reading.beats, corrected.original_row
    kind_source, rhythm_source = np.full((2, len(beats)), LabelSource.AUTOMATIC, np.uint8)
    kind_source[beats.kind != np.append(corrected.original.beats.kind, Beat.UNKNOWN)[rows]] = LabelSource.ADAPTED
    kind_source[corrected.labeled] = LabelSource.MANUAL
    for episode in resolve_marked_episodes(corrected.edits):
        rhythm_source[slice(*np.searchsorted(beats.time_s, [episode.start_s, episode.end_s]))] = LabelSource.MANUAL
    is_uncorrected = (kind_source == LabelSource.AUTOMATIC) & (rhythm_source == LabelSource.AUTOMATIC)
    return kind_source, rhythm_source, is_uncorrected | (not is_control)
