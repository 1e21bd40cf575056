"""`ecgwin train`: the classic networks, the paper's experiment, the classifier head or the full model."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ecgwin.cli import train_paper
from ecgwin.cli.terminal import print_table, show_progress_bar
from ecgwin.core.errors import EcgError
from ecgwin.training.rhythm_model import command as reader

if TYPE_CHECKING:
    from ecgwin.services.model_comparison import ModelComparison
    from ecgwin.training.example_extraction import ExampleExtractor

MODELS = {
    "classic": "the paper's mixed network, 200:15:10",
    "single": "its ten single-class networks, 200:3:1",
    "last-stage": "the classifier head",
}
_SETTING_OPTIONS = ("seed", "iterations", "rate", "momentum", "hidden", "plain")


def add_arguments(parser: ArgumentParser) -> None:
    targets = parser.add_subparsers(title="what to train", metavar="WHAT", required=True, dest="what")
    for name, summary in MODELS.items():
        _add_model_arguments(targets.add_parser(name, help=summary, description=summary), name)
    summary = "repeat the paper's experiment, and print its two tables"
    paper_parser = targets.add_parser("paper", help=summary, description=summary)
    train_paper.add_arguments(paper_parser)
    paper_parser.set_defaults(train=train_paper.run)
    summary = "the whole rhythm model; needs PyTorch"
    full_model_parser = targets.add_parser("reader", help=summary, description=summary)
    reader.add_arguments(full_model_parser)
    full_model_parser.set_defaults(train=reader.run)


def _add_model_arguments(parser: ArgumentParser, name: str) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="annotated WFDB records, a directory of them, or a corpus"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: a new version in the Train workspace")
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument("--iterations", type=int, metavar="N", help="default: 10000")
    parser.add_argument("--rate", type=float, help="the learning rate (default: 1)")
    parser.add_argument("--momentum", type=float, help=f"default: {0.5 if name == 'single' else 0.2}")
    parser.set_defaults(train=_train_model, added_classes=[], hidden=None, plain=False)
    if name != "last-stage":
        parser.add_argument("--hidden", type=int, metavar="N", help=f"default: {3 if name == 'single' else 15}")
        parser.add_argument("--plain", action="store_true", help="squared error and nothing else, as in the paper")
        parser.add_argument(
            "--refine", action="store_true", help="start from the network in use, not from random weights"
        )
        parser.add_argument(
            "--add-class", action="append", dest="added_classes", metavar="BEAT", help="a further output, such as pvc"
        )


def run(arguments: Namespace) -> int:
    return int(arguments.train(arguments))


def _train_model(arguments: Namespace) -> int:
    from ecgwin import formats
    from ecgwin.formats.corpus import find_records
    from ecgwin.services.model_io import save_model
    from ecgwin.services.model_registry import ModelRegistry, ModelRole
    from ecgwin.storage.paths import get_data_directory
    from ecgwin.training.backprop import MIXED_SETTINGS, SINGLE_SETTINGS
    from ecgwin.training.cross_validation import TrainingJob, load_active_model, train_model

    output_path = arguments.out
    if output_path and (output_path.is_dir() or not output_path.parent.is_dir()):
        raise EcgError(f"--out must be a file in an existing directory, got {output_path}")
    defaults = SINGLE_SETTINGS if arguments.what == "single" else MIXED_SETTINGS
    given = {name: value for name in _SETTING_OPTIONS if (value := getattr(arguments, name)) is not None}
    settings = replace(defaults, **given)
    extractor = _create_example_extractor(arguments)
    entries = {entry.header.resolve(): entry for path in arguments.paths for entry in find_records(path, "train")}
    with show_progress_bar("Finding beats") as progress:
        examples = extractor.extract_from_records(list(entries.values()), progress)
    print_table(["Label", "Beats", "Patients"], [(name, *counts) for name, counts in examples.count_by_class().items()])
    registry = ModelRegistry(get_data_directory())
    if extractor.role == ModelRole.READER and registry.is_outdated(registry.get_selected_name(extractor.role)):
        from ecgwin.cli.active_head import upgrade_active_head
        from ecgwin.cli.store_access import open_store

        with open_store() as store:
            upgrade_active_head(store)
    baseline_name = registry.get_active_name(extractor.role)
    reinitialize = extractor.role == ModelRole.CLASSIC and not arguments.refine
    job = TrainingJob(
        load_active_model(registry, extractor.role),
        settings,
        tuple(custom_class.name for custom_class in extractor.custom_classes),
        reinitialize,
        tuple(path.resolve() for path in arguments.paths),
    )
    with show_progress_bar("Training") as progress:
        model, comparison = train_model(examples, job, progress)
    _print_comparison(comparison)
    if output_path:
        with formats.write_atomically([output_path], overwrite=True) as (temporary_path,):
            save_model(temporary_path, replace(model, name=output_path.stem))
        print(f"Saved to {output_path}")
    else:
        version = registry.add_version(model, job.description, baseline_name, comparison)
        print(f"Saved as {registry.get_path(version.name)}. It is not in use until you switch to it in Train.")
    return 0


def _create_example_extractor(arguments: Namespace) -> ExampleExtractor:
    from ecgwin.core.labels import Beat
    from ecgwin.services.model_registry import ModelRole
    from ecgwin.training.example_extraction import ExampleExtractor
    from ecgwin.training.paper_labels import CustomClass

    kinds = dict.fromkeys(map(Beat.from_label, arguments.added_classes))
    custom_classes = tuple(CustomClass(kind.label, kind) for kind in kinds)
    return ExampleExtractor(ModelRole.READER if arguments.what == "last-stage" else ModelRole.CLASSIC, custom_classes)


def _print_comparison(comparison: ModelComparison) -> None:
    for title, confusion in (("In use", comparison.old), ("New", comparison.new)):
        rows = zip(comparison.names, confusion.round().astype(int).tolist(), strict=True)
        print_table(
            [f"{title}: label \\ prediction", *comparison.names], [(name, *row) for name, row in rows if any(row)]
        )
    changes = [(item.name, item.beat_count, 100 * item.before, 100 * item.now) for item in comparison.class_changes]
    print_table(["Class, worst change first", "Beats", "Sensitivity before", "Sensitivity now"], changes)
    print(f"{comparison.summary}.", *comparison.doubts, sep="\n")
