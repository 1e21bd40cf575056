"""The per-file work of `ecgwin analyze`, which may run in a worker process."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecgwin import formats
from ecgwin.analysis.classic.network import ClassicNetwork
from ecgwin.analysis.classification.classifier_head import ClassifierHead
from ecgwin.analysis.offline import analyze, analyze_classic, analyze_recording
from ecgwin.analysis.relabeling import apply_labels
from ecgwin.analysis.summary import findings, mean_hr_bpm
from ecgwin.cli.analysis_output import check_replaceable
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.core.recording import Recording
from ecgwin.core.results import Reading
from ecgwin.formats.writing.csv_table import write_beat_table, write_p_wave_table


@dataclass(frozen=True)
class AnalysisJob:
    output_directory: Path
    lead: str | None
    rate_hz: float | None
    model: ClassicNetwork | ClassifierHead | None
    live: bool
    labels_directory: Path | None
    input_stems: frozenset[str] = frozenset()


@dataclass(frozen=True)
class FileOutcome:
    succeeded: bool
    messages: tuple[str, ...]


def load_selected_model(name: str | None) -> ClassicNetwork | ClassifierHead | None:
    if name is None:
        return None
    if name == "classic":
        return ClassicNetwork.load_bundled()
    from ecgwin.services.model_io import load_model

    return load_model(Path(name))


def analyze_with_model(
    recording: Recording,
    lead_name: str | None,
    model: ClassicNetwork | ClassifierHead | None,
    live: bool,
    progress: Progress = ignore_progress,
) -> tuple[Reading, list[str] | None]:
    """Analyze as `--lead`, `--model` and `--live` say. A classic network also returns its class for each beat."""
    if isinstance(model, ClassicNetwork):
        result, classic_result = analyze_classic(recording.lead(lead_name), model, progress)
        return result, classic_result.classes()
    if lead_name:
        return analyze(recording.lead(lead_name), live=live, head=model, progress=progress), None
    return analyze_recording(recording, live=live, head=model, progress=progress), None


def analyze_file(job: AnalysisJob, path: Path) -> FileOutcome:
    """Analyze each ECG in the file. If it holds several, their results are named STEM.NAME."""
    try:
        sources = formats.open_sources(path)
    except (EcgError, OSError) as error:
        return FileOutcome(False, (str(error),))
    succeeded, messages = True, []
    for source in sources:
        prefix, stem = (f"{source.name}: ", f"{path.stem}.{source.name}") if source.name else ("", path.stem)
        try:
            if source.name and stem.casefold() in job.input_stems:
                raise EcgError(f"its results would overwrite those of the file {stem}; give it another --out")
            messages += [prefix + warning for warning in _analyze_and_write(job, source, stem)]
        except (EcgError, OSError) as error:
            succeeded = False
            messages.append(f"{prefix}{error}")
    return FileOutcome(succeeded, tuple(messages))


def _analyze_and_write(job: AnalysisJob, source: formats.EcgSource, stem: str) -> tuple[str, ...]:
    recording = source.build_recording(formats.ReadOptions(job.rate_hz, channel_names=(job.lead,) if job.lead else ()))
    warnings, table_name = recording.warnings, f"{stem}.beats.csv"
    output_paths = [job.output_directory / name for name in (table_name, f"{stem}.p_waves.csv", f"{stem}.json")]
    check_replaceable(*output_paths)
    labels = None
    if job.labels_directory and (job.labels_directory / table_name).exists():
        try:
            labels = formats.read_labels(job.labels_directory / table_name)
        except EcgError as error:
            raise EcgError(f"{job.labels_directory / table_name}: {error}") from error
    elif job.labels_directory:
        warnings += (f"analyzed without labels, as {job.labels_directory} has no {table_name}",)

    result, classes = analyze_with_model(recording, job.lead, job.model, job.live)
    if labels is not None:
        result, classes = apply_labels(result, *labels), None

    with formats.write_atomically(output_paths, overwrite=True) as (table_path, p_wave_path, summary_path):
        write_beat_table(table_path, result.beats, classes=classes)
        write_p_wave_table(p_wave_path, result.p_waves)
        summary_path.write_text(json.dumps(_build_summary(result, warnings), allow_nan=False) + "\n", encoding="utf-8")
    return warnings


def _build_summary(result: Reading, warnings: Sequence[str]) -> dict[str, Any]:
    def serialize_range(start_s: float, end_s: float | None) -> dict[str, float]:
        return {"start_s": round(start_s, 3), "end_s": round(result.duration_s if end_s is None else end_s, 3)}

    bpm, intervals = mean_hr_bpm(result), result.intervals_ms
    return {
        "duration_s": round(result.duration_s, 3),
        "sampling_rate_hz": round(result.rate_hz, 3),
        "lead": result.lead,
        "leads": list(result.leads or [result.lead]),
        "calibrated": result.calibrated,
        "model": result.model,
        "beat_count": len(result.beats),
        "mean_hr_bpm": bpm and round(bpm, 1),
        "findings": findings(result),
        "intervals_ms": {
            "pr": intervals.pr and round(intervals.pr),
            "qrs": intervals.qrs and round(intervals.qrs),
            "qt": intervals.qt and round(intervals.qt),
            "qtc": intervals.qtc and round(intervals.qtc),
        },
        "st_mv": {name: round(level_mv, 3) for name, level_mv in result.st_mv.items()},
        "axis_deg": result.axis_deg and round(result.axis_deg, 1),
        "warnings": list(warnings),
        "gaps": [serialize_range(*gap) for gap in result.gaps],
        "episodes": [
            {"rhythm": item.rhythm.label, **serialize_range(item.start_s, item.end_s)} for item in result.episodes
        ],
        "alarms": [
            {"kind": item.kind, "priority": item.priority, **serialize_range(item.start_s, item.end_s)}
            for item in result.alarms
        ],
    }
