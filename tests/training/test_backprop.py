from dataclasses import replace

import numpy as np
import pytest

from ecgwin.analysis.classic.network import compute_paper_error
from ecgwin.core.errors import EcgError
from ecgwin.training.backprop import MIXED_SETTINGS, SINGLE_SETTINGS, Backprop, TrainingSettings

RNG = np.random.default_rng(0)
INPUTS, TARGETS = RNG.random((6, 200), np.float32), np.eye(3, dtype=np.float32)[[0, 1, 2, 0, 1, 2]]


def test_default_settings_match_paper():
    assert (MIXED_SETTINGS.hidden, MIXED_SETTINGS.rate, MIXED_SETTINGS.momentum, MIXED_SETTINGS.iterations) == (
        15,
        1,
        0.2,
        10_000,
    )
    assert (SINGLE_SETTINGS.hidden, SINGLE_SETTINGS.rate, SINGLE_SETTINGS.momentum) == (3, 1, 0.5)
    with pytest.raises(EcgError, match=r"momentum must be .*, got 1"):
        TrainingSettings(momentum=1)


@pytest.mark.parametrize(("layer", "at"), [("hidden_weights", (2, 7)), ("output_weights", (1, 4)), ("hidden_bias", 3)])
def test_plain_update_follows_squared_error_gradient_with_momentum(layer, at):
    def compute_error(network, delta):
        weights = getattr(network, layer).astype(float)
        weights[at] += delta
        return 0.5 * np.sum((TARGETS - replace(network, **{layer: weights}).compute_outputs(INPUTS.astype(float))) ** 2)

    backprop = Backprop(("a", "b", "c"), replace(MIXED_SETTINGS, plain=True, rate=0.5), np.random.default_rng(1))
    last_step = 0
    for _ in range(2):
        before = backprop.build_network()
        backprop.update_weights(INPUTS, TARGETS, np.ones_like(TARGETS))
        step = getattr(backprop.build_network(), layer)[at] - getattr(before, layer)[at]
        gradient = (compute_error(before, 1e-4) - compute_error(before, -1e-4)) / 2e-4
        assert step == pytest.approx(-0.5 * gradient + 0.2 * last_step, rel=1e-2, abs=1e-6)
        last_step = step


def test_single_networks_have_disjoint_hidden_units():
    backprop = Backprop(("a", "b", "c"), SINGLE_SETTINGS, np.random.default_rng(1))
    backprop.update_weights(INPUTS, TARGETS, np.ones_like(TARGETS))
    assert np.array_equal(backprop.build_network().output_weights != 0, np.eye(3).repeat(3, axis=1))


def test_paper_error_is_distance_from_one_hot_decision():
    assert compute_paper_error(np.array([[0.9, 0.6], [0.2, 0.3]])) == pytest.approx(100 * (0.1 + 0.6 + 0.2 + 0.3) / 4)
