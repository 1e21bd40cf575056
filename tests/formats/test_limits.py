import gzip
import io
import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgwin import formats
from ecgwin.core.errors import EcgError
from tests.formats.helpers import make_apple_export, make_ods, make_xlsx, make_zip

MEMORY_CAP_MB = 700
READ_UNDER_CAP = f"""
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY_CAP_MB} << 20,) * 2)
from ecgwin import formats
from ecgwin.core.errors import EcgError
outcomes = {{}}
for path in sys.argv[1:]:
    try:
        outcomes[path] = f"{{formats.read(path).lead().duration_s:.0f}} s"
    except EcgError as error:
        outcomes[path] = str(error)
print(json.dumps(outcomes))
"""


def make_zip_bomb(*other_names):
    members = dict.fromkeys(("a.csv", *other_names), "0")
    content = bytearray(make_zip(members))
    size_offset = content.index(b"PK\1\2") + 24
    content[size_offset : size_offset + 4] = (3_000_000_000).to_bytes(4, "little")
    return bytes(content)


def make_sparse_hdf5():
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        file.create_dataset("ecg", (10**10,), "f4", chunks=(1000,))
    return buffer.getvalue()


def make_truncated_npy():
    np.lib.format.write_array_header_1_0(
        buffer := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**10,)}
    )
    return buffer.getvalue()


REPEATED_CELLS = (
    '<table:table-row table:number-rows-repeated="1000000"><table:table-cell table:number-columns-repeated="90"'
    ' office:value-type="float" office:value="1"/></table:table-row>'
)
OVERSIZED_FILES = {
    "bomb.zip": (make_zip_bomb, "3,000 MB; the limit is 500 MB"),
    "bomb.xlsx": (lambda: make_zip_bomb("xl/workbook.xml"), "3,000 MB; the limit is 500 MB"),
    "bomb.gz": (lambda: gzip.compress(bytes(1 << 22)) * 150, "the limit is 500 MB"),
    "sparse.xlsx": (
        lambda: make_xlsx({"a": '<row><c r="A1"><v>1</v></c><c r="XFD1048576"><v>1</v></c></row>'}),
        "cells in one sheet; the limit is 16,000,000",
    ),
    "repeated.ods": (lambda: make_ods(REPEATED_CELLS), "cells in one sheet; the limit is 16,000,000"),
    "deep.json": (lambda: b'{"a":' * 200_000, "nested over 32 deep"),
    "nested.json": (lambda: b'{"a":' * 40 + b"1" + b"}" * 40, "nested over 32 deep"),
    "wide.json": (lambda: b"[" + b"{}," * 2_000_000 + b"{}]", "objects and arrays; the limit is 1,500,000"),
    "sparse.h5": (make_sparse_hdf5, "40,000 MB; the limit is 500 MB"),
    "short.npy": (make_truncated_npy, "needs 80,000,000,000 bytes"),
    "gap.csv": (
        lambda: ("time_s,ecg\n" + "".join(f"{n / 2000 + 8e6 * (n > 499)},{n % 7}\n" for n in range(1000))).encode(),
        "8000000 s",
    ),
}


@pytest.fixture(scope="module")
def outcomes_under_cap(tmp_path_factory):
    directory = tmp_path_factory.mktemp("limits")
    for name, (make_content, _) in OVERSIZED_FILES.items():
        (directory / name).write_bytes(make_content())
    command = [sys.executable, "-c", READ_UNDER_CAP, *(str(directory / name) for name in OVERSIZED_FILES)]
    outcomes = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return dict(zip(OVERSIZED_FILES, outcomes.values(), strict=True))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")
@pytest.mark.parametrize("name", OVERSIZED_FILES)
def test_oversized_input_gets_its_outcome_under_memory_cap(outcomes_under_cap, name):
    assert OVERSIZED_FILES[name][1] in outcomes_under_cap[name]


VALUES = [round(float(value), 2) for value in np.sin(np.arange(160) / 3) ** 9]
FUZZ_SEEDS = {
    "apple": make_apple_export(np.array(VALUES)),
    "labchart": "Interval=\t0.004 s\nExcelDateTime=\t45356.5\nChannelTitle=\tECG\nRange=\t2.000 mV\n"
    + "".join(f"{n / 250}\t{value}\n" for n, value in enumerate(VALUES)),
    "acqknowledge": "a.acq\n4 msec/sample\n1 channels\nECG\nmV\nsec\tCH1\n\t160\n"
    + "".join(f"{n / 250}\t{value}\n" for n, value in enumerate(VALUES)),
    "openbci": "%OpenBCI Raw EEG Data\n%Sample Rate = 250 Hz\n"
    + "".join(f"{n}, {value}, 0, 0, 0, 09:26:{n / 250:06.3f}\n" for n, value in enumerate(VALUES)),
    "dates": "time,ecg\n" + "".join(f"05/03/2024 23:59:{n / 250:06.3f} +01:00,{v}\n" for n, v in enumerate(VALUES)),
    "packets": "".join(f"{4 * n},{','.join(map(str, VALUES[n : n + 8]))}\n" for n in range(0, 160, 8)),
    "withings": f'date,type,frequency,wearposition,signal\n2024-03-05T10:00:00,ECG,300,1,"{str(VALUES)[1:-1]}"\n',
    "movesense": json.dumps({"ECG": [{"Samples": VALUES[n : n + 8], "Timestamp": 8 * n} for n in range(0, 160, 8)]}),
}
FUZZ_TOKENS = ["", "\n", ",", ";", "\t", '"', "-", "0", "9e99", "nan", "inf", ":", "[", "]", "{", "null", "=", "#", "µ"]


@pytest.mark.parametrize("name", FUZZ_SEEDS)
@given(edits=st.lists(st.tuples(st.integers(0, 400), st.integers(0, 9), st.sampled_from(FUZZ_TOKENS)), max_size=5))
def test_mutated_text_raises_only_deliberate_errors(tmp_path_factory, name, edits):
    text = FUZZ_SEEDS[name]
    for position, length, token in edits:
        text = text[:position] + token + text[position + length :]
    path = tmp_path_factory.getbasetemp() / f"{name}.txt"
    path.write_text(text, encoding="utf-8")
    cause = None
    try:
        formats.read(path).lead().samples[:1000]
    except EcgError as error:
        cause = error.__cause__
    assert cause is None
