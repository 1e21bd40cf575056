"""`ecgwin pca`: compare groups by their ST-T segments, or run PCA on the beats of one recording."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ecgwin.cli.explore_inputs import InputLoader, add_file_arguments, add_group_argument, print_pseudonyms
from ecgwin.core.errors import EcgError

if TYPE_CHECKING:
    from ecgwin.explore.sources import Source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    mode_group = parser.add_mutually_exclusive_group(required=True)
    add_group_argument(mode_group)
    mode_group.add_argument("--beats", type=Path, metavar="PATH", help="instead, every beat of one recording")
    add_file_arguments(parser)
    parser.add_argument("--window", choices=("qrs", "all"), default="all", help="with --beats: QRS or whole beats")
    parser.add_argument("--leads", nargs="+", default=(), metavar="LEAD", help="default: I, II and V1 to V6")
    parser.add_argument("--median", action="store_true", help="one median segment for each lead")
    parser.add_argument("--limits", type=Path, metavar="CSV", help="J points and T ends, as in limits.csv")
    parser.add_argument("--corpus", type=Path, metavar="DIR", help="its index.csv says whose each record is")
    parser.add_argument(
        "--components", type=int, choices=range(1, 11), default=4, metavar="M", help="to denoise and assign with"
    )
    parser.add_argument("--assign", nargs="+", default=(), metavar="PATH", help="files to assign to a group")


def run(arguments: argparse.Namespace) -> int:
    return _run_beat_pca(arguments) if arguments.beats else _compare_groups(arguments)


def _compare_groups(arguments: argparse.Namespace) -> int:
    from ecgwin.explore import tables
    from ecgwin.explore.comparison import compare_sources, extract_source_segments
    from ecgwin.explore.segments import SegmentOptions
    from ecgwin.explore.sources import make_names_unique

    inputs = InputLoader(arguments.rate, arguments.file_names)
    limits_by_name = tables.read_limits(arguments.limits) if arguments.limits else {}
    members = inputs.load_groups(arguments.group)
    unassigned_sources = inputs.load_files(arguments.assign)
    if not members:
        return 1
    sources = make_names_unique([*(source for _, source in members), *unassigned_sources])
    if arguments.corpus:
        _assign_patients(sources, arguments.corpus)
    manual_limits = {
        source.origin: limits
        for source in sources
        if (limits := limits_by_name.get(source.name) or limits_by_name.get(source.pseudonym))
    }
    if arguments.limits and not manual_limits:
        raise EcgError(f"{arguments.limits}: no source is the name or the pseudonym of a given file")
    segment_options, component_count = (SegmentOptions(tuple(arguments.leads), arguments.median), arguments.components)
    comparison = compare_sources(members, segment_options, manual_limits)
    skipped = list(comparison.skipped)
    results = tables.build_comparison_tables(comparison, component_count)
    distances: dict[Source, dict[str, float]] = {}
    if unassigned_sources:
        segments = extract_source_segments(
            [("", source) for source in unassigned_sources], segment_options, manual_limits, skipped
        )
        distances = {
            source_segments.waves.source: comparison.compute_distances(source_segments, component_count)
            for _, source_segments in segments
        }
        results["assigned"] = tables.build_assignment_table(distances)
    tables.save_tables(arguments.out, results)
    inputs.report_errors(skipped)
    print(*comparison.format_summary(), comparison.format_accuracy(component_count), *comparison.notes, sep="\n")
    for source, sorted_distances in distances.items():
        print(f"{source.name} is nearest to {next(iter(sorted_distances))}")
    print_pseudonyms(sources)
    from ecgwin.ui.workspaces.explore import figure_export, figure_files

    figure_files.save_figures(arguments.out, figure_export.render_comparison(comparison, sources))
    return int(inputs.failed)


def _assign_patients(sources: Sequence[Source], corpus: Path) -> None:
    from ecgwin.formats.corpus import read_index

    patients = {entry.header.with_suffix(""): entry.patient for entry in read_index(corpus.resolve())}
    for source in sources:
        source.patient = patients.get(Path(source.origin).with_suffix(""), source.patient)


def _run_beat_pca(arguments: argparse.Namespace) -> int:
    from ecgwin.explore.beat_pca import compute_beat_pca
    from ecgwin.explore.tables import build_beat_pca_tables, save_tables
    from ecgwin.explore.waveforms import BeatWindow

    sources = InputLoader(arguments.rate, arguments.file_names).load_files([arguments.beats])
    if not sources:
        return 1
    try:
        pca_result = compute_beat_pca(sources[0], BeatWindow(arguments.window))
    except EcgError as error:
        raise EcgError(f"{arguments.beats}: {error}") from None
    save_tables(arguments.out, build_beat_pca_tables(pca_result))
    print(pca_result.format_summary())
    from ecgwin.ui.workspaces.explore import figure_export, figure_files

    figure_files.save_figures(arguments.out, figure_export.render_beat_pca(pca_result))
    return 0
