"""`ecgwin evaluate`: EC57 statistics of a model on annotated WFDB records."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from ecgwin.cli.main import print_error
from ecgwin.cli.terminal import print_table, show_progress_bar
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, make_partial_progress

if TYPE_CHECKING:
    from ecgwin.evaluation.ec57 import DetectionCounts
    from ecgwin.services.model_io import Model

PER_RECORD_STATISTICS = ("QRS", "V", "S", "AF episodes", "AF seconds")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="WFDB records, or directories of them")
    parser.add_argument("--model", metavar="classic|FILE", help="the paper's network, or a model that you trained")
    parser.add_argument("--lead", metavar="NAME", help="analyze only this lead (default: all ECG leads)")
    parser.add_argument("--live", action="store_true", help="analyze as the monitor does, without the offline pass")
    parser.add_argument("--annotator", default="atr", metavar="EXT", help="the reference's extension (default: atr)")
    parser.add_argument("--split", help="of a directory with an index.csv, only this split, such as test")
    parser.add_argument(
        "--start", type=float, metavar="S", help="score from here (default: 300 for 20 minutes or more, else 0.5)"
    )
    parser.add_argument("--json", action="store_true", help="print every count of every record, as JSON")


def run(arguments: Namespace) -> int:
    from ecgwin.cli.analyze_worker import load_selected_model
    from ecgwin.formats.corpus import find_records

    model, failed = load_selected_model(arguments.model), False
    headers: dict[Path, str] = {}
    for path in arguments.paths:
        try:
            entries = find_records(path, arguments.split, arguments.annotator)
            if not (annotated := [entry for entry in entries if entry.find_annotations(arguments.annotator)]):
                raise EcgError(f"{path} has no .{arguments.annotator} annotations")
            headers |= {entry.header.resolve(): f"{entry.db}/{entry.record}" for entry in annotated}
        except (EcgError, OSError) as error:
            print_error(error)
            failed = True
    results: dict[str, dict[str, DetectionCounts]] = {}
    with show_progress_bar("Analyzing") as progress:
        for index, (header, name) in enumerate(headers.items()):
            try:
                counts_by_name = _evaluate_record(
                    header, model, arguments, make_partial_progress(progress, index, len(headers))
                )
                results[str(header) if name in results else name] = counts_by_name
            except (EcgError, OSError) as error:
                print_error(f"{header}: {error}")
                failed = True
    if results:
        (_print_json if arguments.json else _print_tables)(results)
    return int(failed)


def _evaluate_record(
    header: Path, model: Model | None, arguments: Namespace, progress: Progress
) -> dict[str, DetectionCounts]:
    from ecgwin import formats
    from ecgwin.cli.analyze_worker import analyze_with_model
    from ecgwin.evaluation.ec57 import Reference, evaluate_reading

    reference = Reference.from_header(header, arguments.annotator)
    recording = formats.read(header)
    for warning in recording.warnings:
        print_error(f"{header}: {warning}")
    result, classes = analyze_with_model(recording, arguments.lead, model, arguments.live, progress)
    return evaluate_reading(result, reference, arguments.start, classes)


def _group_by_statistic(results: dict[str, dict[str, DetectionCounts]]) -> dict[str, list[DetectionCounts]]:
    grouped: dict[str, list[DetectionCounts]] = {}
    for counts_by_name in sorted(results.values(), key=len, reverse=True):
        for name, detection_counts in counts_by_name.items():
            grouped.setdefault(name, []).append(detection_counts)
    return grouped


def _print_json(results: dict[str, dict[str, DetectionCounts]]) -> None:
    def serialize_counts(detection_counts: DetectionCounts) -> dict[str, object]:
        return {
            "found": detection_counts.found,
            "expected": detection_counts.expected,
            "true": detection_counts.true,
            "claimed": detection_counts.claimed,
            "sensitivity": detection_counts.sensitivity,
            "predictivity": detection_counts.predictivity,
            "f1": detection_counts.f1,
        }

    gross = {name: sum(others, first) for name, (first, *others) in _group_by_statistic(results).items()}
    print(json.dumps({"records": results, "gross": gross}, default=serialize_counts, indent=1))


def _print_tables(results: dict[str, dict[str, DetectionCounts]]) -> None:
    from ecgwin.evaluation.ec57 import DetectionCounts

    def format_values(*values: float | None) -> list[str | None]:
        return [None if value is None else f"{value:.2f}" for value in values]

    def compute_mean(values: list[float | None]) -> float | None:
        valid_values = [value for value in values if value is not None]
        return fmean(valid_values) if valid_values else None

    rows: list[list[object]] = []
    for record, counts_by_name in results.items():
        displayed_counts = [counts_by_name.get(name, DetectionCounts()) for name in PER_RECORD_STATISTICS]
        pairs = (
            value
            for detection_counts in displayed_counts
            for value in (detection_counts.sensitivity, detection_counts.predictivity)
        )
        rows.append([record, displayed_counts[0].expected, *format_values(*pairs)])
    print_table(
        ["Record", "Beats", *(f"{name} {metric}" for name in PER_RECORD_STATISTICS for metric in ("Se", "+P"))], rows
    )
    rows = []
    for name, record_counts in _group_by_statistic(results).items():
        gross = sum(record_counts, DetectionCounts())
        averages = (
            compute_mean([detection_counts.sensitivity for detection_counts in record_counts]),
            compute_mean([detection_counts.predictivity for detection_counts in record_counts]),
        )
        counts = gross.expected, gross.expected - gross.found, gross.claimed - gross.true
        rows.append([name, *counts, *format_values(gross.sensitivity, gross.predictivity, gross.f1, *averages)])
    print_table(["Gross", "Reference", "Missed", "False", "Se", "+P", "F1", "Average Se", "Average +P"], rows)
    _print_summary({name: sum(counts, DetectionCounts()) for name, counts in _group_by_statistic(results).items()})
    if paced := [
        record for record, counts_by_name in results.items() if "QRS" in counts_by_name and "V" not in counts_by_name
    ]:
        print(f"Records with paced beats are left out of V and S: {', '.join(paced)}")


def _print_summary(gross: dict[str, DetectionCounts]) -> None:
    from ecgwin.evaluation.ec57 import ALL_CLASSES, CLASS_PREFIX

    if (qrs := gross.get("QRS")) and qrs.expected:
        print(f"QRS errors per 1000: {1000 * (qrs.expected + qrs.claimed - 2 * qrs.found) / qrs.expected:.2f}")
    sensitivities = [counts.sensitivity for name, counts in gross.items() if name.startswith(CLASS_PREFIX)]
    if measured := [value for value in sensitivities if value is not None]:
        print(f"Ten-class accuracy: {gross[ALL_CLASSES].sensitivity:.2f}")
        print(f"Mean class sensitivity: {fmean(measured):.2f}")
