"""The allowlists of anonymous output. Text from a file or a user is omitted unless it matches one."""

import re
from collections.abc import Sequence
from itertools import count

from ecgwin.core.recording import Lead, Recording
from ecgwin.core.signal_warnings import is_signal_warning

_ALLOWED_LEAD_NAME = re.compile(
    r"((ecg|ekg|lead|channel|ch)[ _-]?){0,2}"
    r"((ml|d)?(i|ii|iii)|av[rlf]|m?v[1-9]r?|v?[xyz]|(mcl|c[cms])[1-6]|chest strap|\d{1,2})?",
    re.IGNORECASE,
)
_OMITTED_WARNING = "a warning is omitted because it may identify the patient; see the original recording"


def anonymize_recording(recording: Recording) -> Recording:
    """Return a recording with only the samples, rates, allowed lead names and allowed warnings."""
    names = anonymize_lead_names(recording.leads)
    leads = (Lead(names[lead.name], lead.rate_hz, lead.samples, lead.calibrated) for lead in recording.leads)
    warnings = (text if is_signal_warning(text) else _OMITTED_WARNING for text in recording.warnings)
    return Recording(tuple(leads), warnings=tuple(dict.fromkeys(warnings)))


def anonymize_lead_names(leads: Sequence[Lead]) -> dict[str, str]:
    """Map each lead's name to itself if it is a standard name, and otherwise to an unused `ECG N`."""
    used_names = {lead.name.upper() for lead in leads}
    generic_names = (name for number in count(1) if (name := f"ECG {number}") not in used_names)
    return {lead.name: lead.name if _ALLOWED_LEAD_NAME.fullmatch(lead.name) else next(generic_names) for lead in leads}
