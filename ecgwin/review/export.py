"""Export corrected beats."""

from pathlib import Path

from ecgwin import formats
from ecgwin.review.session import ReviewSession


def export_beats(session: ReviewSession, path: Path, overwrite: bool = False) -> None:
    """Write a CSV table with label authors if `path` ends in `.csv`, else WFDB annotations."""
    corrected = session.get_corrected()
    reading, edit_ids = corrected.reading, corrected.label_edit.tolist()
    operators = {edit.id: edit.operator for edit in corrected.edits}
    timestamps = {edit.id: edit.made_at.isoformat(timespec="seconds") for edit in corrected.edits}
    columns = {
        "labelled_by": [operators.get(edit_id, "") for edit_id in edit_ids],
        "labelled_at": [timestamps.get(edit_id, "") for edit_id in edit_ids],
    }
    formats.write_beats(
        path, reading.beats, rate_hz=reading.rate_hz, episodes=reading.episodes, columns=columns, overwrite=overwrite
    )
    session.store.audit.add_entry("exported", "labelled beats", recording_id=session.recording_id)
