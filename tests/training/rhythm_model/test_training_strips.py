"""The training data, which needs no PyTorch."""

import numpy as np
import pytest

from ecgwin import formats
from ecgwin.core.recording import Recording
from ecgwin.devices.simulator import simulate_lead
from ecgwin.formats.corpus import CorpusEntry
from ecgwin.training.rhythm_model import rhythms
from ecgwin.training.rhythm_model import strips as bits
from ecgwin.training.rhythm_model.batches import BATCH_SHAPES, BatchSampler
from ecgwin.training.rhythm_model.preparation import prepare_record
from ecgwin.training.rhythm_model.strips import Track
from ecgwin.training.rhythm_model.synthesis import Synthesizer
from ecgwin.training.rhythm_model.training_set import build_training_set


@pytest.fixture(scope="module")
def training_set(tmp_path_factory):
    directory, records = tmp_path_factory.mktemp("corpus"), []
    for rhythm in ("sinus", "afib"):
        header = directory / f"{rhythm}.hea"
        formats.write(header, Recording((simulate_lead(rhythm, 40),)), "wfdb")
        records.append(prepare_record(CorpusEntry("example", rhythm, rhythm, "train", frozenset([rhythm]), header)))
    return build_training_set(records, [])


def test_sinus_record_gets_a_p_wave_before_each_beat_and_af_none(training_set):
    sinus, afib = (record.strip for record in training_set.records)
    delays_s = sinus.beat_s[np.searchsorted(sinus.beat_s, sinus.p_wave_s)] - sinus.p_wave_s
    assert len(delays_s) >= len(sinus.beat_s) - 3
    assert delays_s == pytest.approx(0.15, abs=0.04)
    assert len(afib.p_wave_s) == 0
    assert afib.tracks[Track.P_KNOWN].all()


def test_synthetic_labels_lie_on_the_waves(training_set, monkeypatch):
    monkeypatch.setattr(rhythms, "GENERATOR_WEIGHTS", {rhythms.generate_mobitz_2: 1})
    synthesizer = Synthesizer(training_set.donors, np.random.default_rng(0))
    strips = [synthesizer.synthesize_strip(1, 900) for _ in range(10)]
    assert sum(len(strip.p_wave_s) for strip in strips) > 1.15 * sum(len(strip.beat_s) for strip in strips)
    assert sum((strip.tracks[Track.AV] == bits.MOBITZ_2).any() for strip in strips) >= 8
    for strip in strips:
        slopes = np.abs(np.diff(strip.leads[0]))
        at_beats = slopes.take(np.rint(strip.beat_s[:, None] * 120).astype(int) + np.arange(-5, 6), mode="clip")
        assert np.median(at_beats.max(axis=1)) > 5 * np.median(slopes)


@pytest.mark.parametrize("shape", BATCH_SHAPES, ids=["one lead", "two leads", "resting"])
def test_batch_is_finite_and_depends_only_on_the_seed(training_set, shape):
    sampler, batches = BatchSampler(*training_set), []
    for seed in (0, 1, 0):
        sampler.set_seed([seed])
        batches.append(sampler.draw_batch(shape))
    assert not np.array_equal(batches[0]["inputs"], batches[1]["inputs"])
    for name, array in batches[0].items():
        assert np.isfinite(array).all()
        np.testing.assert_array_equal(array, batches[2][name])
