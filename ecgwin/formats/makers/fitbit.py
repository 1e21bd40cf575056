"""Fitbit's CSV export and its API's JSON: each ECG is a list of counts in lead I."""

import numpy as np

from ecgwin.formats.tables.variables import Variables, get_leaf_name

_RATE_HZ = 250
"""The rate of all Fitbit ECGs. The CSV export states neither it nor the scale."""


def add_metadata(variables: Variables) -> Variables:
    values = {get_leaf_name(name): value for name, value in variables.items()}
    samples = values.get("waveformsamples")
    if not isinstance(samples, np.ndarray) or not {"resultclassification", "scalingfactor"} & values.keys():
        return variables
    counts_per_mv = values.get("scalingfactor") or values.get("millivoltsscalingfactor")
    is_scaled = isinstance(counts_per_mv, int | float)
    return {
        "I": samples / counts_per_mv if isinstance(counts_per_mv, int | float) else samples,
        "unit": "mV" if is_scaled else "",
        "fs": values.get("samplingfrequencyhz") or _RATE_HZ,
        "date": values.get("starttime") or values.get("readingtime"),
    }
