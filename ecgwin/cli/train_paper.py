"""`ecgwin train paper`: repeat the 2001 paper's experiment, and print its two tables."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ecgwin.cli.terminal import print_table, show_progress_bar


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, help="a directory of WFDB databases with an index.csv")
    parser.add_argument("--database", default="mitdb", help="whose train and test patients to use (default: mitdb)")
    parser.add_argument("--iterations", type=int, default=10_000, metavar="N", help="default: 10000")
    parser.add_argument("--seed", type=int, default=0, metavar="N")


def run(arguments: Namespace) -> int:
    from statistics import fmean

    from ecgwin.core.labels import PAPER_CLASSES
    from ecgwin.formats.corpus import read_index
    from ecgwin.training.backprop import TrainingSettings
    from ecgwin.training.paper_experiment import run_paper_experiment

    settings = TrainingSettings(iterations=arguments.iterations, seed=arguments.seed)
    with show_progress_bar("Training") as progress:
        networks, records = run_paper_experiment(
            read_index(arguments.corpus), arguments.database, settings.iterations, settings.seed, progress
        )
    set_count = sum(record.classes.set_count for record in records)
    print(f"Table 1. Each network on {len(records)} records of new patients, {set_count} sets, in percent.\n")
    rows: list[tuple[object, ...]] = []
    for result in networks:
        shape = (
            f"200:{result.settings.hidden}:{result.outputs}",
            f"{result.settings.rate:g}",
            result.settings.momentum,
        )
        paper_metrics = result.training_error, result.error, 100 - result.error
        rows.append(
            (result.name, *shape, *paper_metrics, result.same_patients, result.new_patients, result.sensitivity)
        )
    error = fmean(result.error for result in networks[:-1])
    rows.insert(-1, ("average of singles", "", "", "", "", error, 100 - error, "", "", ""))
    heading = ["Network", "Shape", "Rate", "Momentum", "Paper's error, training", "Paper's error", "Paper's accuracy"]
    print_table([*heading, "True accuracy, same patients", "True accuracy, new", "Sensitivity, new"], rows)
    print("Table 2. The mixed network's classes in each of those records.\n")
    rows = [
        (result.record, result.classes.set_count, *result.classes.counts, result.classes.error, result.accuracy)
        for result in records
    ]
    print_table(["Record", "Sets", *PAPER_CLASSES, "?", "Paper's error", "True accuracy"], rows)
    return 0
