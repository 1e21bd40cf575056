"""Copies an imported recording's samples into its signal file."""

import hashlib
from collections.abc import Callable

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.progress import Progress
from ecgwin.core.recording import BLOCK_SAMPLES, Recording
from ecgwin.storage.block_codec import SAMPLE_DTYPE
from ecgwin.storage.signal_file import SignalFile


def copy_samples(recording: Recording, file: SignalFile, progress: Progress) -> str:
    """Write every lead, and return the recording's fingerprint."""
    with file.begin_transaction():
        return compute_fingerprint(recording, progress, file.write_samples)


def compute_fingerprint(
    recording: Recording, progress: Progress, on_block: Callable[[int, int, FloatArray], object] = lambda *_: None
) -> str:
    """Return a digest of the signal that ignores names. `on_block` gets each lead index, start index and block."""
    leads = recording.leads
    digests = [hashlib.sha256(f"{recording.started_at} {lead.rate_hz:.6g}".encode()) for lead in leads]
    max_length = max(len(lead.samples) for lead in leads)
    # Source files interleave their leads, so going block by block reads the file only once.
    for first in range(0, max_length, BLOCK_SAMPLES):
        progress(first / max_length)
        for index, lead in enumerate(leads):
            last = min(first + BLOCK_SAMPLES, len(lead.samples))
            if first < last:
                block = np.ascontiguousarray(lead.samples[first:last], SAMPLE_DTYPE)
                digests[index].update(block.data)
                on_block(index, first, block)
    return hashlib.sha256(b"".join(sorted(digest.digest() for digest in digests))).hexdigest()
