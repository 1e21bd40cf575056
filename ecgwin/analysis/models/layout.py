"""The time grid, classes and tensor layout that the networks, their training and their callers share."""

from enum import IntEnum

from ecgwin.core.labels import AtrialRhythm, AvConduction
from ecgwin.core.lead_names import normalize_lead_name

MODEL_HZ = 120
FRAME_SAMPLES = 4
"""A frame is the step of the QRS and P wave outputs."""
HOP_SAMPLES = 16
"""A hop is the step of the signal class, and of the streaming analysis."""
FRAMES_PER_HOP = HOP_SAMPLES // FRAME_SAMPLES
FRAME_HZ = MODEL_HZ // FRAME_SAMPLES
HOP_S = HOP_SAMPLES / MODEL_HZ


class SignalClass(IntEnum):
    ORGANIZED = 0
    VT = 1
    VF = 2
    NOISE = 3


class Origin(IntEnum):
    CONDUCTED = 0
    APC = 1
    PVC = 2
    FUSION = 3
    ESCAPE = 4
    PACED = 5
    ARTIFACT = 6


class BundleConduction(IntEnum):
    NORMAL = 0
    LBBB = 1
    RBBB = 2


class LeadGroup(IntEnum):
    """Leads in which a bundle branch block looks alike. A wide R is LBBB in a lateral lead and RBBB in V1."""

    UNKNOWN = 0
    INFERIOR = 1
    LATERAL = 2
    SEPTAL = 3


_LEAD_GROUPS = {
    **dict.fromkeys(("II", "AVF"), LeadGroup.INFERIOR),
    **dict.fromkeys(("I", "AVL", "V5", "V6", "CM5", "CC5"), LeadGroup.LATERAL),
    **dict.fromkeys(("V1", "V2", "MCL", "MCL1"), LeadGroup.SEPTAL),
}


def get_lead_group(lead_name: str) -> LeadGroup:
    return _LEAD_GROUPS.get(normalize_lead_name(lead_name), LeadGroup.UNKNOWN)


# The trunk's input, and its outputs per frame. The weights rank the leads of one recording.
TRUNK_INPUT_CHANNELS = 2 * FRAME_SAMPLES + 4
QRS_LOGIT, QRS_OFFSET, QRS_WEIGHT, P_LOGIT, P_WEIGHT = range(5)
COARSE_ORIGIN = slice(5, 8)
"""Logits of a beat's origin without the patient's context: dominant, premature atrial or ventricular."""
FRAME_CHANNELS = COARSE_ORIGIN.stop

# The trunk's outputs per hop. The remaining channels are features for the beat network.
SIGNAL_CLASS = slice(0, len(SignalClass))
HOP_CHANNELS = 32
TRUNK_PAST_HOPS, TRUNK_FUTURE_HOPS = 36, 4

CANDIDATE_THRESHOLD_LOGIT = -1.6
"""Low, because the beat network rejects false candidates."""
MAX_QRS_OFFSET_SAMPLES = 5

# The beat network's inputs per candidate.
WINDOW_SAMPLES = 128
WINDOW_CENTER = WINDOW_SAMPLES // 2
P_TRACK_FRAMES, P_TRACK_PAST_FRAMES = 64, 62
ATRIAL_LAG_HOPS = 2
"""The trunk's features are sampled at the QRS, and this much earlier for the P wave."""
CONTEXT_CHANNELS = FRAME_CHANNELS + 2 * HOP_CHANNELS
BEAT_CONTEXT_COUNT = 64
"""The receptive field of the causal beat network, in candidates."""

# The outputs of both beat networks.
HIDDEN_SIZE = 64
ATRIAL_CLASSES = tuple(rhythm for rhythm in AtrialRhythm if rhythm != AtrialRhythm.UNDETERMINED)
ORIGIN = slice(0, len(Origin))
BUNDLE_CONDUCTION = slice(ORIGIN.stop, ORIGIN.stop + len(BundleConduction))
ATRIAL_RHYTHM = slice(BUNDLE_CONDUCTION.stop, BUNDLE_CONDUCTION.stop + len(ATRIAL_CLASSES))
AV_CONDUCTION = slice(ATRIAL_RHYTHM.stop, ATRIAL_RHYTHM.stop + len(AvConduction))
LOGIT_COUNT = AV_CONDUCTION.stop
