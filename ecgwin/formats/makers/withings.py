"""Withings' signal.csv and its API's JSON: each ECG is a list of microvolts in lead I."""

from ecgwin.formats.channel_names import is_ecg_name
from ecgwin.formats.tables.variables import Variables, get_leaf_name
from ecgwin.formats.validation import NoEcgError


def add_metadata(variables: Variables) -> Variables:
    values = {get_leaf_name(name): value for name, value in variables.items()}
    if "wearposition" not in values or "signal" not in values:
        return variables
    # The same file lists a stethoscope's sounds and a scale's pulse waves.
    if isinstance(signal_type := values.get("type"), str) and signal_type and not is_ecg_name(signal_type):
        raise NoEcgError(f"its signal's type is {signal_type[:40]!r}, not an ECG")
    rate_hz = values.get("frequency", values.get("samplingfrequency"))
    return {"I": values["signal"], "unit": "uV", "fs": rate_hz, "date": values.get("date")}
