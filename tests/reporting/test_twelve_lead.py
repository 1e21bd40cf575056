from itertools import combinations

import numpy as np
import pytest

from ecgwin import formats
from ecgwin.core.recording import Lead
from ecgwin.dsp.display_filters import DisplayFilters
from ecgwin.reporting.twelve_lead import build_twelve_lead_page, collect_standard_leads, has_twelve_lead_page
from ecgwin.storage.store import Store

RIGHT_ARM, LEFT_ARM, LEFT_LEG = np.random.default_rng(0).normal(0, 0.1, (3, 1000)).astype(np.float32)
LIMB_SAMPLES = {
    "I": LEFT_ARM - RIGHT_ARM,
    "II": LEFT_LEG - RIGHT_ARM,
    "III": LEFT_LEG - LEFT_ARM,
    "aVR": RIGHT_ARM - (LEFT_ARM + LEFT_LEG) / 2,
    "aVL": LEFT_ARM - (RIGHT_ARM + LEFT_LEG) / 2,
    "aVF": LEFT_LEG - (RIGHT_ARM + LEFT_ARM) / 2,
}


@pytest.mark.parametrize("recorded", list(combinations(LIMB_SAMPLES, 2)))
def test_limb_leads_are_derived_from_any_two(recorded):
    standard = collect_standard_leads([Lead(name, 100, LIMB_SAMPLES[name]) for name in recorded])
    for name, expected in LIMB_SAMPLES.items():
        np.testing.assert_allclose(standard[name].samples[0:1000], expected, atol=1e-6)


def test_uncalibrated_leads_are_not_combined():
    assert len(collect_standard_leads([Lead(name, 100, LIMB_SAMPLES[name], False) for name in ("I", "II")])) == 2


def test_page_accounts_for_every_lead():
    leads = [Lead(name, 100, LIMB_SAMPLES.get(name, LEFT_ARM)) for name in ("II", "I", "V1", "V2", "V4R")]
    assert has_twelve_lead_page(leads)
    assert not has_twelve_lead_page(leads[:2])
    page = build_twelve_lead_page(leads, leads[0], DisplayFilters(low_pass=False))
    assert [cell.label for cell in page.cells[:4]] == ["I", "aVR", "V1", "V4: not recorded"]
    assert [cell.start_s for cell in page.cells[:4]] == [0, 2.5, 5, 7.5]
    np.testing.assert_allclose(np.diff(page.cells[2].samples), np.diff(LEFT_ARM[500:750]), atol=1e-6)
    assert "III, aVR, aVL, aVF derived" in page.caption
    assert page.other_leads == (leads[-1],)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dicom/ecgtoolkit_example.dcm", (148, 120, 420, -61)),
        ("scp/standard_example.scp", (148, 120, 420, -61)),
        ("hl7_aecg/hl7_2003_example.xml", (148, 120, 420, -61)),
        ("muse_xml/braveheart_example1.xml", (138, 96, 452, 20)),
    ],
)
def test_device_measurements_are_stored_at_import(shared, name, expected):
    with Store() as store:
        recording_id = store.recordings.add_recording(formats.read(shared / "files" / name))
        measurements = store.recordings.open_recording(recording_id).device_measurements
    assert tuple(measurements[key] for key in ("pr_ms", "qrs_ms", "qt_ms", "qrs_axis_deg")) == expected
