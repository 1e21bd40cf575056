"""`ecgwin analyze`: analyze files, and write each one's beats and summary."""

import atexit
import gc
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ecgwin.cli.main import print_error
from ecgwin.core.errors import EcgError

if TYPE_CHECKING:
    from ecgwin.cli.analyze_worker import FileOutcome


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="ECG files")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="gets STEM.beats.csv, STEM.p_waves.csv and STEM.json"
    )
    parser.add_argument("--lead", metavar="NAME", help="analyze only this lead (default: all ECG leads)")
    parser.add_argument("--rate", type=float, metavar="HZ", help="the sampling rate, which overrides the file's")
    parser.add_argument("--model", metavar="classic|FILE", help="the paper's network, or a model that you trained")
    parser.add_argument("--live", action="store_true", help="analyze as the monitor does, without the offline pass")
    parser.add_argument(
        "--labels", type=Path, metavar="DIR", help="corrected beats, as STEM.beats.csv with time_s,beat"
    )


def run(arguments: Namespace) -> int:
    # The networks use their own threads, and idle BLAS threads would busy-wait next to them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collecting the modules' objects, as they load and again at exit, would cost more than analyzing a strip.
    atexit.register(gc.freeze)
    gc.disable()
    if len(arguments.paths) == 1 and arguments.model is None:
        from ecgwin.analysis.models.networks import preload_networks

        preload_networks()
    from ecgwin.cli.analyze_worker import AnalysisJob, analyze_file, load_selected_model

    gc.enable()
    if arguments.labels and not arguments.labels.is_dir():
        raise EcgError(f"--labels must be an existing directory, got {arguments.labels}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    if arguments.labels and arguments.labels.samefile(arguments.out):
        raise EcgError(f"--out must differ from --labels, whose files it would overwrite; both are {arguments.out}")
    job = AnalysisJob(
        arguments.out,
        arguments.lead,
        arguments.rate,
        load_selected_model(arguments.model),
        arguments.live,
        arguments.labels,
        frozenset(path.stem.casefold() for path in arguments.paths),
    )
    paths_by_stem: dict[str, Path] = {}
    failed = False
    for path in arguments.paths:
        if (first_path := paths_by_stem.setdefault(path.stem.casefold(), path)) != path:
            print_error(f"{path}: its results would overwrite those of {first_path}; give it another --out")
            failed = True
    paths = list(paths_by_stem.values())
    outcomes = (
        [analyze_file(job, paths[0])] if len(paths) == 1 else _map_in_processes(partial(analyze_file, job), paths)
    )
    for path, outcome in zip(paths, outcomes, strict=True):
        for message in outcome.messages:
            print_error(f"{path}: {message}")
        failed |= not outcome.succeeded
    return int(failed)


def _map_in_processes(worker: partial[FileOutcome], paths: Sequence[Path]) -> Iterator[FileOutcome]:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from tqdm import tqdm

    # onnxruntime starts a thread on import, so a forked copy of this process would not be safe.
    with ProcessPoolExecutor(min(len(paths), os.process_cpu_count() or 1), get_context("spawn")) as pool:
        try:
            yield from tqdm(pool.map(worker, paths), total=len(paths), unit="file", disable=None, leave=False)
        finally:
            pool.shutdown(cancel_futures=True)
