import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.io import loadmat, savemat

from ecgwin.core.errors import EcgError
from ecgwin.explore.electrode_maps import Fiducials, read_map, read_sites, read_surface
from ecgwin.formats import RateRequiredError

POTENTIALS = np.random.default_rng(0).normal(size=(4, 300))


def test_only_leadinfo_value_one_marks_electrode_bad(write_map):
    assert read_map(write_map("a.mat", POTENTIALS, leadinfo=[0, 1, 3, 2])).bad == {"2"}


def test_fiducials_are_one_based_and_paired_by_beat(write_map):
    marks = [(4, 51), (2, 11), (7, 101), (16, 1), (2, np.array([150.0, 151, 151, 160])), (4, 201), (2, 290)]
    result = read_map(write_map("a.mat", POTENTIALS, marks)).fiducials
    assert result == (Fiducials(0.01, 0.05, 0.1), Fiducials(0.15, 0.2))


def test_map_without_unit_is_uncalibrated(write_map):
    assert not read_map(write_map("a.mat", POTENTIALS)).recording.lead().calibrated
    lead = read_map(write_map("b.mat", POTENTIALS, unit="uV")).recording.lead("3")
    assert lead.calibrated
    assert lead.samples == pytest.approx(POTENTIALS[2] / 1000)


def test_map_without_rate_requires_rate(write_map):
    path = write_map("a.mat", POTENTIALS, samplefrequency=None)
    with pytest.raises(RateRequiredError):
        read_map(path)
    assert read_map(path, 500).recording.lead().rate_hz == 500


def test_read_map_returns_none_for_other_matlab_files(tmp_path):
    savemat(tmp_path / "a.mat", {"val": POTENTIALS})
    assert read_map(tmp_path / "a.mat") is None


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 9000))
def test_truncated_map_raises_one_line_error(write_map, length):
    path = write_map("a.mat", POTENTIALS, [(2, 11), (4, 51)])
    path.write_bytes(path.read_bytes()[:length])
    if length != 128:  # The header alone is a valid file with nothing in it.
        with pytest.raises(EcgError, match=r"\A.+\Z"):
            read_map(path)


@pytest.mark.parametrize("nodes", ["0 0 0\n1 0 0\n\n0 1.5 0 7\n", "0,0,0\n1,0,0\n0,1.5,0", "0;0;0\r\n1;0;0\r\n0;1,5;0"])
def test_read_surface_accepts_any_separator(tmp_path, nodes):
    (tmp_path / "a.pts").write_text(nodes)
    (tmp_path / "a.fac").write_text("1 2 3\n")
    surface = read_surface(tmp_path / "a.fac")
    assert surface.nodes[2].tolist() == [0, 1.5, 0]
    assert surface.triangles.tolist() == [[0, 1, 2]]


@pytest.mark.parametrize(
    ("faces", "cause"), [("0 1 2", "1 to 3"), ("1 2 4", "1 to 3"), ("1 2", "three"), ("", "three")]
)
def test_read_surface_rejects_invalid_triangles(tmp_path, faces, cause):
    (tmp_path / "a.pts").write_text("0 0 0\n1 0 0\n0 1 0\n")
    (tmp_path / "a.fac").write_text(faces)
    with pytest.raises(EcgError, match=f"a.fac.*{cause}"):
        read_surface(tmp_path / "a.pts")


def test_read_sites_accepts_header_and_checks_count(tmp_path):
    (tmp_path / "sites.csv").write_text("x,y,z\n1,2,3\n")
    assert read_sites(tmp_path / "sites.csv", 1).tolist() == [[1, 2, 3]]
    with pytest.raises(EcgError, match="recording count, 2, got 1"):
        read_sites(tmp_path / "sites.csv", 2)


def test_read_map_reads_all_real_maps_completely(shared):
    paths = sorted((shared / "maps").glob("*.mat"))
    assert paths
    for path in paths:
        result, potentials = read_map(path), loadmat(path, simplify_cells=True)["ts"]["potvals"]
        assert not result.bad
        assert np.allclose([lead.samples for lead in result.recording.leads], potentials)


def test_site_columns_are_found_by_name(tmp_path):
    (tmp_path / "sites.csv").write_text("Pacing sites\nsite;z;y;x (mm)\nA;3;2;1,5\nB;6;5;4")
    assert read_sites(tmp_path / "sites.csv", 2).tolist() == [[1.5, 2, 3], [4, 5, 6]]


def test_invalid_first_site_is_rejected_not_skipped(tmp_path):
    (tmp_path / "sites.csv").write_text("n/a,2,3\n4,5,6")
    with pytest.raises(EcgError, match="got 'n/a 2 3'"):
        read_sites(tmp_path / "sites.csv", 1)
