"""Convert what the program loads from a data directory to the JSON values of `expected/`."""

import hashlib
import json
from datetime import UTC

import numpy as np

from ecgwin.analysis.classification.classifier_head import ClassifierHead
from ecgwin.review.corrections import (
    get_adjusted_fiducials,
    get_pinned_strips,
    is_adaptation_enabled,
    resolve_marked_episodes,
)
from ecgwin.review.session import ReviewSession
from ecgwin.services.model_io import read_model
from ecgwin.services.model_registry import ModelRole
from ecgwin.storage.edits import (
    Adaptation,
    BeatLabels,
    FiducialAdjustment,
    MarkedEpisodes,
    PinnedStrips,
    TemplateGroups,
    TimedLabels,
    load_edits,
)


def describe_store(store):
    recordings = sorted(store.recordings.query_recordings("1"), key=lambda info: info.id)
    patients = [*store.patients.search_patients(), *store.trash.list_patients()]
    return convert_to_json_values(
        {
            "patients": [describe_patient(store, patient) for patient in patients],
            "recordings": [describe_recording(store, info) for info in recordings],
            "listed_recording_ids": sorted(info.id for info in store.recordings.list_recordings()),
            "trashed_patient_ids": [patient.id for patient in store.trash.list_patients()],
            "trashed_recording_ids": [info.id for info in store.trash.list_recordings()],
            "alarms": [describe_alarm_entry(store, entry) for entry in store.alarms.list_alarms()],
            "audit": [
                [entry.at, entry.operator, entry.action, entry.patient_id, entry.recording_id, entry.detail]
                for entry in store.audit.list_entries()
            ],
        }
    )


def describe_models(models):
    return convert_to_json_values(
        {
            "in_use": {role.value: models.get_selected_name(role) for role in ModelRole},
            "previous": {role.value: models.get_previous_name(role) for role in ModelRole},
            "versions": {version.name: describe_version(models, version) for version in models.list_versions()},
        }
    )


def convert_to_json_values(value):
    return json.loads(json.dumps(value, default=lambda timestamp: timestamp.isoformat()))


def describe_array(values):
    """Return the shape and a digest of the exact values, whatever their dtype or NaN payload."""
    values = np.nan_to_num(np.asarray(values, np.float64), nan=np.inf, posinf=np.inf) + 0.0
    return f"{values.shape} {hashlib.sha256(values.astype('<f8').tobytes()).hexdigest()[:16]}"


def describe_patient(store, patient):
    limits = store.patients.get_limits(patient.id)
    return {
        "id": patient.id,
        "kind": patient.kind,
        "record_number": patient.record_number,
        "name": patient.name,
        "birth_date": patient.birth_date,
        "sex": patient.sex,
        "pacemaker": patient.pacemaker,
        "medication": patient.medication,
        "notes": patient.notes,
        "limits": {
            "extreme_brady_bpm": limits.extreme_brady_bpm,
            "brady_bpm": limits.brady_bpm,
            "tachy_bpm": limits.tachy_bpm,
            "extreme_tachy_bpm": limits.extreme_tachy_bpm,
            "vt_bpm": limits.vt_bpm,
            "vt_beats": limits.vt_beats,
            "svt_bpm": limits.svt_bpm,
            "svt_beats": limits.svt_beats,
            "pause_s": limits.pause_s,
            "asystole_s": limits.asystole_s,
            "pvc_per_minute": limits.pvc_per_minute,
        },
    }


def describe_recording(store, info):
    recording, analysis = store.recordings.open_recording(info.id), store.results.load_result(info.id)
    reference = store.results.load_reference(info.id)
    with store.db.begin_transaction(writable=False) as connection:
        edits, undone_edits = load_edits(connection, info.id), load_edits(connection, info.id, undone=True)
    return {
        "id": info.id,
        "patient_id": info.patient_id,
        "started_at": info.started_at,
        "stored_at": info.stored_at,
        "duration_s": info.duration_s,
        "source": info.source,
        "simulated": info.simulated,
        "state": info.state,
        "signed": info.signed,
        "warnings": info.warnings,
        "summary": [info.findings, info.beat_count, info.mean_hr_bpm],
        "leads": [describe_lead(lead) for lead in recording.leads],
        "event_markers": [[note.time_s, note.text, note.duration_s] for note in recording.notes],
        "analysis": analysis and describe_analysis(analysis),
        "reference": reference and [describe_beats(reference[0]), describe_episodes(reference[1])],
        "edits": [describe_edit(edit) for edit in edits],
        "undone_edits": [describe_edit(edit) for edit in undone_edits],
        "corrections": describe_corrections(ReviewSession(store, info.id)) if edits else None,
        "draft": store.reports.get_draft(info.id).comment or None,
        "reports": [
            [report.id, report.signer, report.conclusion, report.signed_at, describe_pdf(store, report)]
            for report in store.reports.list_signed(info.id)
        ],
    }


def describe_pdf(store, report):
    return hashlib.sha256(store.reports.load_pdf(report.id)).hexdigest()[:16]


def describe_lead(lead):
    return [lead.name, lead.rate_hz, lead.calibrated, describe_array(lead.samples[0 : len(lead.samples)])]


def describe_beats(beats):
    return {
        "time_s": describe_array(beats.time_s),
        "kind": describe_array(beats.kind),
        "rhythm": describe_array(beats.rhythm),
        "confidence": describe_array(beats.confidence),
    }


def describe_episodes(episodes):
    return [[episode.rhythm.label, episode.start_s, episode.end_s] for episode in episodes]


def describe_alarm(alarm):
    return [alarm.kind, alarm.priority, alarm.start_s, alarm.end_s]


def describe_analysis(analysis):
    intervals = analysis.intervals_ms
    return {
        "lead": analysis.lead,
        "rate_hz": analysis.rate_hz,
        "duration_s": analysis.duration_s,
        "model": analysis.model,
        "beats": describe_beats(analysis.beats),
        "scores": describe_array(analysis.beats.scores),
        "features": describe_array(analysis.beats.features),
        "episodes": describe_episodes(analysis.episodes),
        "gaps": analysis.gaps,
        "alarms": [describe_alarm(alarm) for alarm in analysis.alarms],
        "intervals_ms": [intervals.pr, intervals.qrs, intervals.qt, intervals.qtc],
    }


def describe_edit(edit):
    points = get_adjusted_fiducials([edit])
    labels, groups = (edit.find_change(change_type) or TimedLabels() for change_type in (BeatLabels, TemplateGroups))
    marked, adaptation, pinned = map(edit.find_change, (MarkedEpisodes, Adaptation, PinnedStrips))
    return {
        "id": edit.id,
        "summary": edit.summary,
        "operator": edit.operator,
        "made_at": edit.made_at,
        "labels": describe_array([labels.time_s, labels.code]),
        "groups": describe_array([groups.time_s, groups.code]),
        "episodes": describe_episodes(marked.episodes if marked else ()),
        "learning": adaptation and adaptation.enabled,
        "changes_fiducial_points": edit.find_change(FiducialAdjustment) is not None,
        "fiducial_points_s": points and describe_fiducial_points(points),
        "pinned_s": pinned and pinned.starts_s,
    }


def describe_fiducial_points(points):
    return [points.p_start_s, points.p_end_s, points.qrs_start_s, points.qrs_end_s, points.t_end_s]


def describe_corrections(session):
    """Return the effect of the edits, without the parts that the analysis recomputes from them."""
    corrected, points = session.get_corrected(), get_adjusted_fiducials(session.edits)
    beats = corrected.reading.beats[corrected.labeled]
    return {
        "beat_count": len(corrected.reading.beats),
        "labeled_beats": describe_array([beats.time_s, beats.kind]),
        "episodes": describe_episodes(resolve_marked_episodes(session.edits)),
        "learning": is_adaptation_enabled(session.edits),
        "fiducial_points_s": points and describe_fiducial_points(points),
        "pinned_s": get_pinned_strips(session.edits),
    }


def describe_alarm_entry(store, entry):
    strip = store.alarms.load_strip(entry.id)
    return {
        "id": entry.id,
        "patient_id": entry.patient_id,
        "recording_id": entry.recording_id,
        "sounded_at": entry.sounded_at,
        "acknowledged": [entry.acknowledged_by, entry.acknowledged_at],
        "alarm": describe_alarm(entry.alarm),
        "strip": strip and [describe_lead(strip[0]), strip[1]],
    }


def describe_version(models, version):
    model, comparison = read_model(models.get_path(version.name)), version.comparison
    if isinstance(model, ClassifierHead):
        class_names, arrays = None, [model.weights, model.bias]
    else:
        class_names = model.class_names
        arrays = [model.hidden_weights, model.hidden_bias, model.output_weights, model.output_bias]
    return {
        "role": version.role,
        "trained_at": version.trained_at.astimezone(UTC),
        "description": version.description,
        "compared_with": version.compared_with,
        "comparison": {
            "names": comparison.names,
            "old": describe_array(comparison.old),
            "new": describe_array(comparison.new),
            "patients": comparison.patients,
            "doubts": comparison.doubts,
        },
        "model": [model.name, class_names, [describe_array(array) for array in arrays]],
    }
