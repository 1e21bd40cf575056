"""Convert between open sources and the members of a saved study."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.explore.simulated_torso import simulate_pacing_sites
from ecgwin.explore.sources import GroupedSources, Source, open_file, open_stored_recording
from ecgwin.storage.explore_studies import StudyMember
from ecgwin.storage.sample_import import compute_fingerprint
from ecgwin.storage.store import Store


def build_study_members(members: GroupedSources, progress: Progress = ignore_progress) -> tuple[StudyMember, ...]:
    study_members = []
    for index, (group, source) in enumerate(members):
        site = None if source.site is None else source.site.tolist()
        if source.session:
            study_members.append(StudyMember(group, source.session.recording_id, site=site))
            continue
        if not (source.fingerprint or source.simulated):
            file_progress = make_partial_progress(progress, index, len(members))
            source.fingerprint = compute_fingerprint(source.recording, file_progress)
        study_members.append(
            StudyMember(group, None, source.origin, source.simulated, source.stated_rate_hz, source.fingerprint, site)
        )
    return tuple(study_members)


def open_study_members(
    store: Store, members: Sequence[StudyMember], every_channel: bool, progress: Progress = ignore_progress
) -> tuple[list[tuple[str, Source]], list[str]]:
    """Return the members that can be opened, and an error message for each of the others."""
    active_ids = {info.id for info in store.recordings.list_recordings()}
    has_simulated = any(member.simulated for member in members)
    simulated = {source.origin: source for _, source in simulate_pacing_sites()} if has_simulated else {}
    opened, errors = [], []
    for index, member in enumerate(members):
        progress(index / len(members))
        try:
            if member.recording_id is None:
                source = simulated.get(member.origin) or open_file(Path(member.origin), member.rate_hz, every_channel)
            elif member.recording_id in active_ids:
                source = open_stored_recording(store, member.recording_id)
            else:
                raise EcgError("it is in the trash")
        except (EcgError, OSError) as error:
            errors.append(f"{member.origin or f'Recording {member.recording_id}'}: {error}")
        else:
            source.site = None if member.site is None else np.array(member.site)
            opened.append((member.group, source))
    return opened, errors
