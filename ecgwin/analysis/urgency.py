"""The finding that decides a study's position in the worklist."""

from collections.abc import Collection

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.core.results import Reading

URGENT_FINDINGS = ("vf", "vt", "av_block_3", "av_block_2", "asystole", "pause", "afib")
"""By descending urgency."""


def find_urgent_finding(reading: Reading, finding_labels: Collection[str]) -> str:
    """Return the first of `URGENT_FINDINGS` that `reading` has, or ""."""
    has_pause = bool(np.any(criteria.compute_valid_rr_intervals(reading) >= criteria.URGENT_PAUSE_S))
    return next(
        (label for label in URGENT_FINDINGS if (has_pause if label == "pause" else label in finding_labels)), ""
    )
