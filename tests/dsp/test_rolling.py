import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ecgwin.dsp.rolling import (
    compute_latch_state,
    compute_rolling_quantiles,
    compute_rolling_sum,
    compute_run_lengths,
    find_runs,
)


@given(st.lists(st.integers(-99, 99), max_size=40), st.sampled_from([1, 4, 16]))
def test_rolling_sum_adds_trailing_window(values, count):
    expected = [sum(values[max(row + 1 - count, 0) : row + 1]) for row in range(len(values))]
    assert compute_rolling_sum(np.array(values, float), count).tolist() == expected


def test_rolling_quantiles_ignore_nan():
    low, high = compute_rolling_quantiles(np.array([np.nan, 3, 1, np.nan, 2]), 3, (0, 1))
    np.testing.assert_array_equal(low, [np.nan, 3, 1, 1, 1])
    np.testing.assert_array_equal(high, [np.nan, 3, 3, 3, 2])


def test_latch_holds_state_between_events():
    begin, end = np.array([[0, 0, 1, 0, 1, 0, 0], [0, 1, 0, 0, 1, 1, 0]], bool)
    assert compute_latch_state(begin, end, initial=True).tolist() == [1, 0, 1, 1, 1, 0, 0]


def test_run_bounds_and_lengths_match_mask():
    mask = np.array([1, 1, 0, 1], bool)
    assert find_runs(mask).tolist() == [[0, 2], [3, 4]]
    assert compute_run_lengths(mask).tolist() == [1, 2, 0, 1]
