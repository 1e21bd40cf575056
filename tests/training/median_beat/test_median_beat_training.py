import numpy as np
import pytest

from ecgwin.analysis.delineation.fiducial_points import SAMPLES_BEFORE
from ecgwin.formats.corpus import read_index
from ecgwin.training.median_beat.augmentation import INDICES, retime_beat, warp_beat
from ecgwin.training.median_beat.examples import extract_fiducial_examples, extract_finding_examples

POINTS = SAMPLES_BEFORE + np.array([-50.0, -26, -10, 12, 90])


@pytest.fixture
def entries(shared):
    return [entry for entry in read_index(shared / "data", "train") if entry.db == "ludb"][:2]


@pytest.mark.parametrize("augment_beat", [retime_beat, warp_beat])
def test_augmentation_moves_points_with_p_wave(augment_beat):
    p_wave, rng = np.interp(INDICES, [POINTS[0], POINTS[:2].mean(), POINTS[1]], [0, 1, 0]), np.random.default_rng(0)
    for _ in range(20):
        samples, points = augment_beat(p_wave, POINTS, rng)
        start, end = np.rint(points[:2]).astype(int)
        assert samples[(start + end) // 2] > 0.25
        assert samples[[start - 2, end + 2]] == pytest.approx(0)


def test_examples_have_ordered_points_and_all_leads(entries):
    points = np.array([example.points for example in extract_fiducial_examples(entries)])
    assert ((points[:, 2] < SAMPLES_BEFORE) & (points[:, 3] > SAMPLES_BEFORE)).all()
    assert [len(example.medians) for example in extract_finding_examples(entries)] == [8, 8]


def test_training_is_reproducible(entries, tmp_path):
    pytest.importorskip("torch", reason="needs the train extra")
    from ecgwin.training.median_beat.conduction_training import train_conduction
    from ecgwin.training.median_beat.wave_training import train_waves

    for train_network, name in ((train_waves, "waves.onnx"), (train_conduction, "conduction.onnx")):
        weights = []
        for seed in (0, 0, 1):
            train_network(entries, 2, seed, tmp_path)
            weights.append((tmp_path / name).read_bytes())
        assert weights[0] == weights[1] != weights[2]
