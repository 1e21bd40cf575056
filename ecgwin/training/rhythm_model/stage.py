"""The `rhythm` stage of `ecgwin train reader`: prepare the corpus, train, and export the three networks."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from ecgwin.core.errors import EcgError
from ecgwin.formats.corpus import CorpusEntry
from ecgwin.training.rhythm_model.batches import BatchSampler, draw_trunk_inputs
from ecgwin.training.rhythm_model.onnx_export import export_rhythm_model
from ecgwin.training.rhythm_model.preparation import prepare_record, read_beat_timings
from ecgwin.training.rhythm_model.trainer import Trainer
from ecgwin.training.rhythm_model.training_set import build_training_set


def train_rhythm_model(entries: Sequence[CorpusEntry], step_count: int, seed: int, output_directory: Path) -> None:
    """An interrupted run resumes from its checkpoint in `output_directory`."""
    records = [prepare_record(entry) for entry in tqdm(entries, desc="labeling", mininterval=20)]
    training_set = build_training_set(records, read_beat_timings(entries[0].header.parents[1]))
    if not any(heart.p_wave is not None for heart in training_set.donors.hearts):
        raise EcgError(f"none of the {len(entries)} records has a clean sinus rhythm to synthesize strips from")
    checkpoint_path = output_directory / f"checkpoint-{seed}-{step_count}-{len(entries)}.pt"
    model = Trainer(seed, step_count, checkpoint_path).train_model(training_set)
    export_rhythm_model(model, draw_trunk_inputs(BatchSampler(*training_set)), output_directory)
    checkpoint_path.unlink()
