"""Movesense's packets, once joined: `Samples` and a `Timestamp`, under the path of the resource."""

import re

from ecgwin.formats.tables.variables import Variables

_URI = re.compile(r"/Meas/ECG/(\d+)(/mV)?")


def add_metadata(variables: Variables) -> Variables:
    key = next((name for name in variables if name.rpartition(".")[2] == "Samples"), "")
    stamps = variables.get(key.removesuffix("Samples") + "Timestamp")
    uri = _URI.search(str(variables.get("Uri", "")))
    if not key or stamps is None or not (uri or "ecg" in key.casefold()):
        return variables
    # Only the mV resource has a documented scale: that of the counts depends on the firmware.
    unit = "mV" if "ecgmv" in key.casefold().replace(".", "") or (uri and uri[2]) else ""
    return {"ECG": variables[key], "Timestamp": stamps, "unit": unit, "fs": uri and float(uri[1])}
