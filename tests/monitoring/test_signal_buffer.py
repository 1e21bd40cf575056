from datetime import datetime

import numpy as np
from numpy.testing import assert_array_equal

from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.results import Beats
from ecgwin.devices.source import Chunk, StreamInfo, make_gap_chunk
from ecgwin.monitoring.signal_buffer import BUFFER_DURATION_S, SignalBuffer
from ecgwin.monitoring.status import Vitals
from ecgwin.monitoring.trend_buffer import TrendAccumulator, TrendBuffer


def make_signal_buffer(rate_hz):
    return SignalBuffer(StreamInfo("test", rate_hz, calibrated=True), datetime(2020, 1, 1))


def test_buffer_keeps_last_hour_and_returns_nan_for_older_samples():
    signal_buffer = make_signal_buffer(10)
    for part in np.array_split(np.arange(50_000, dtype=np.float32), 77):
        signal_buffer.append_chunk(Chunk(part))
    assert (signal_buffer.start_s, signal_buffer.end_s) == (5000 - BUFFER_DURATION_S, 5000)
    assert_array_equal(signal_buffer.get_samples(13_998, 14_002), [np.nan, np.nan, 14_000, 14_001])
    assert_array_equal(signal_buffer.get_lead().between(3599, 3601), np.arange(35_990, 36_010))
    assert_array_equal(signal_buffer.get_samples(49_999, 50_001), [49_999, np.nan])


def test_buffer_distinguishes_lead_off_from_other_gaps():
    signal_buffer = make_signal_buffer(10)
    for chunk in Chunk(np.ones(5)), make_gap_chunk(3), make_gap_chunk(4, lead_off=True):
        signal_buffer.append_chunk(chunk)
    assert [(len(buffer_chunk.samples), buffer_chunk.lead_off) for buffer_chunk in signal_buffer.get_chunks(0, 12)] == [
        (8, False),
        (4, True),
    ]


def test_trend_keeps_extremes_ectopic_counts_and_brief_critical_rhythm():
    signal_buffer, trend_buffer = make_signal_buffer(10), TrendBuffer()
    accumulator = TrendAccumulator(signal_buffer, trend_buffer)
    for second in range(200):
        signal_buffer.add_beats(Beats.from_labels(np.array([second + 0.5]), np.array([Beat.PVC * (second % 5 == 0)])))
        vitals = Vitals(180, Rhythm.VT) if second == 24 else Vitals(60.0 if second < 190 else None, Rhythm.SINUS)
        accumulator.add_vitals(second + 1, vitals)
    trend = trend_buffer.get_trend()
    assert_array_equal(trend.mean_bpm, [60, 60, 72] + [60] * 16 + [np.nan])
    assert trend.pvc_count.tolist() == [2] * 20
    merged = trend.aggregate_rows(signal_buffer.to_timestamp_s(0), 100)
    assert_array_equal(
        [merged.min_bpm, merged.max_bpm, merged.pvc_count, merged.rhythm],
        [[60, 60], [180, 60], [20, 20], [Rhythm.VT, Rhythm.SINUS]],
    )
    assert signal_buffer.count_beats(Beat.PVC, 140) == 12
    assert signal_buffer.get_beats(60, 130).time_s.tolist() == [second + 0.5 for second in range(60, 130)]
