"""Standard lead names, and the geometry of the limb leads."""

import re

LIMB_LEAD_WEIGHTS = {"I": (1, 0), "II": (0, 1), "III": (-1, 1), "AVR": (-0.5, -0.5), "AVL": (1, -0.5), "AVF": (-0.5, 1)}
"""Each limb lead as a linear combination of leads I and II."""
STANDARD_LEAD_NAMES = (*LIMB_LEAD_WEIGHTS, "V1", "V2", "V3", "V4", "V5", "V6")

_STANDARD_LEAD = re.compile(r"D(I{1,3})|((?:ML)?I{1,3}|AV[RLF]|V[1-9]R?)")
_AFFIXES = re.compile(r"E[CK]G|LEAD|ABLEITUNG|D[EÉ]RIVATION|MDC|\(EINTHOVEN\)|[ _.:-]")


def normalize_lead_name(lead_name: str) -> str:
    """Return "II" for "MLII", "ECG II" or "Lead II", and so on."""
    return re.sub(r"^(ECG|EKG|LEAD|ML|[\W_])+(?=.)", "", lead_name.upper())


def standardize_lead_name(lead_name: str) -> str:
    """Return the standard spelling ("II", "aVR", "MLII") of a standard lead, and any other name unchanged."""
    match = _STANDARD_LEAD.fullmatch(_AFFIXES.sub("", lead_name.upper()))
    return (match[1] or match[2]).replace("AV", "aV") if match else lead_name
