"""`ecgwin train reader`: retrain the shipped networks on a corpus."""

import os
import shutil
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from ecgwin.core.errors import EcgError

STEP_COUNTS = {"rhythm": 28_600, "conduction": 2000, "waves": 4000}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, help="a directory of WFDB databases with an index.csv")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the weights and the checkpoint")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--stages", nargs="+", choices=STEP_COUNTS, default=list(STEP_COUNTS), help="train only these; keep the others"
    )
    parser.add_argument("--exclude", nargs="+", default=[], metavar="DB", help="databases not to learn from")
    parser.add_argument("--effort", type=float, default=1.0, help="multiplies the number of training steps")
    parser.add_argument(
        "--hold-out", type=float, default=0.0, metavar="FRACTION", help="of the patients, left out for validation"
    )


def run(arguments: Namespace) -> int:
    if not (find_spec("torch") and find_spec("onnx")):
        raise EcgError("training the rhythm model needs PyTorch and onnx: install ECGWin with its `train` extra")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from ecgwin.analysis.models.networks import BUNDLED_DIRECTORY
    from ecgwin.formats.corpus import is_held_out, read_index
    from ecgwin.training.median_beat.conduction_training import train_conduction
    from ecgwin.training.median_beat.wave_training import train_waves
    from ecgwin.training.rhythm_model.stage import train_rhythm_model

    entries = [entry for entry in read_index(arguments.corpus, "train") if entry.db not in arguments.exclude]
    entries = [entry for entry in entries if not is_held_out(entry.patient, arguments.hold_out)]
    if not entries:
        raise EcgError(f"{arguments.corpus} has no record whose split is train")
    arguments.out.mkdir(parents=True, exist_ok=True)
    for bundled in BUNDLED_DIRECTORY.glob("*.onnx"):
        if not (arguments.out / bundled.name).exists():
            shutil.copyfile(bundled, arguments.out / bundled.name)
    trainers = (train_rhythm_model, train_conduction, train_waves)
    for stage, train in zip(STEP_COUNTS, trainers, strict=True):
        if stage in arguments.stages:
            train(entries, max(round(STEP_COUNTS[stage] * arguments.effort), 1), arguments.seed, arguments.out)
    print(f"Wrote the weights to {arguments.out}. Set ECGWIN_READER to that directory to use them.")
    return 0
