import numpy as np
import pytest

from ecgwin.devices.postprocessing import ChunkResampler, SaturationDetector
from ecgwin.devices.protocols.decoder import LEAD_OFF
from ecgwin.devices.rate import RateMeter, snap_to_nominal_rate
from ecgwin.devices.source import Chunk, make_gap_chunk
from ecgwin.devices.timeline import Timeline

RATE_HZ = 250


def run_timeline(arrival_s, samples=None, until_s=21.0, **board):
    """Poll a timeline as a source does, given the time at which each sample arrives."""
    samples = np.ones(len(arrival_s), np.float32) if samples is None else samples
    timeline, chunks, consumed_count = Timeline(RATE_HZ, 0.0, **board), [], 0
    for now_s in np.arange(0.02, until_s, 0.02):
        due_count = np.searchsorted(arrival_s, now_s)
        chunks += timeline.push(now_s, samples[consumed_count:due_count])
        consumed_count = due_count
    return timeline, np.concatenate([chunk.samples for chunk in chunks + timeline.flush()])


def make_steady_arrivals(seconds=20.0, rate_hz=RATE_HZ):
    return np.arange(0, seconds, 1 / rate_hz)


@pytest.mark.parametrize("lost", [[(6, 13)], [(3, 3.5), (8, 8.4), (12, 14)]])
def test_dropout_without_counter_preserves_total_duration(lost):
    time_s = make_steady_arrivals()
    valid_samples = ~np.any([(start <= time_s) & (time_s < end) for start, end in lost], axis=0)
    _, samples = run_timeline(time_s[valid_samples])
    assert len(samples) / RATE_HZ == pytest.approx(20, abs=0.06)
    assert np.isfinite(samples).sum() == valid_samples.sum()
    assert np.mean(np.isfinite(samples[:4900]) == valid_samples[:4900]) > 0.99


def test_clock_recovers_whole_counter_periods_lost():
    time_s, samples = make_steady_arrivals(), np.ones(5000, np.float32)
    time_s[1000 : 1000 + 700 % 256], samples[1000 : 1000 + 700 % 256] = time_s[1700], np.nan
    valid_samples = np.r_[: 1000 + 700 % 256, 1700:5000]
    _, samples = run_timeline(time_s[valid_samples], samples[valid_samples], counter_period=256)
    assert np.flatnonzero(np.isnan(samples)).tolist() == list(range(1000, 1700))


def test_samples_arriving_after_emitted_gap_are_kept():
    time_s = make_steady_arrivals()
    time_s[(time_s > 5) & (time_s < 9)] = 9
    assert np.isfinite(run_timeline(time_s)[1]).sum() == len(time_s)


def test_delayed_samples_create_no_gap():
    time_s = make_steady_arrivals()
    time_s[(time_s > 5) & (time_s < 6)] = 6
    assert np.isfinite(run_timeline(time_s)[1]).all()


@pytest.mark.parametrize("batch_s", [0.1, 0.5, 1.0])
def test_batched_delivery_creates_no_gap_and_rate_is_measured(batch_s):
    timeline, samples = run_timeline(np.ceil(make_steady_arrivals() / batch_s + 1e-9) * batch_s)
    assert np.isfinite(samples).all()
    assert timeline.measured_hz == pytest.approx(RATE_HZ, rel=0.005)


def test_slower_device_is_measured_and_not_padded():
    timeline, samples = run_timeline(make_steady_arrivals(rate_hz=192))
    assert timeline.measured_hz == pytest.approx(192, rel=0.005)
    assert np.isfinite(samples).all()


def test_silence_is_emitted_incrementally_as_gap():
    _, samples = run_timeline(make_steady_arrivals(2), until_s=12)
    assert 8.5 < np.isnan(samples).sum() / RATE_HZ < 10


def test_long_system_sleep_creates_gap_without_allocation():
    timeline, second = Timeline(RATE_HZ, 0.0), np.ones(25, np.float32)
    times_s = [*np.arange(1, 51) / 10, *(28_800 + np.arange(51, 101) / 10)]
    chunks = [chunk for now_s in times_s for chunk in timeline.push(now_s, second)]
    assert sum(len(chunk.samples) for chunk in chunks) / RATE_HZ == pytest.approx(28_810, abs=0.05)
    assert [chunk.samples.strides for chunk in chunks if chunk.is_gap] == [(0,)]


def test_lead_off_keeps_duration_when_lines_arrive_faster():
    time_s = np.concatenate([make_steady_arrivals(8), 8 + make_steady_arrivals(4, 417), 12 + make_steady_arrivals(8)])
    samples = np.where((time_s >= 8) & (time_s < 12), LEAD_OFF, 1).astype(np.float32)
    _, samples = run_timeline(time_s, samples, is_clocked=False)
    assert np.isnan(samples).sum() / RATE_HZ == pytest.approx(4, abs=0.1)


def test_counter_jump_beyond_elapsed_time_is_ignored():
    time_s, samples = np.insert(make_steady_arrivals(), 2000, np.full(9000, 8.0)), np.ones(14_000, np.float32)
    samples[2000:11_000] = np.nan
    assert len(run_timeline(time_s, samples)[1]) / RATE_HZ == pytest.approx(20, abs=0.1)


def test_rate_is_measured_despite_jitter():
    meter, rng = RateMeter(), np.random.default_rng(0)
    for now_s in np.sort(np.arange(0, 3.2, 0.0164) + rng.exponential(0.01, 196)):
        meter.add_samples(now_s, 16)
    assert meter.estimate_rate_hz() == pytest.approx(976, rel=0.005)
    assert snap_to_nominal_rate(976.6, (500, 1000)) == 976.6
    assert snap_to_nominal_rate(251.2, (250, 256)) == 250


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_long_saturation_is_lead_off_but_clipped_peak_is_not(size):
    samples = np.full(1000, 500, np.float32)
    samples[100:110], samples[400:700] = 1023, 0
    saturation, blocks = SaturationDetector(RATE_HZ), np.split(samples, range(size, 1000, size))
    chunks = [out for block in blocks for out in saturation.push(Chunk(block), (0, 1023))]
    lead_off = np.concatenate([np.full(len(chunk.samples), chunk.lead_off) for chunk in chunks])
    assert np.flatnonzero(lead_off).tolist() == list(range(400, 700))
    assert np.array_equal(np.concatenate([chunk.samples for chunk in chunks])[~lead_off], samples[~lead_off])


def test_chunk_resampler_preserves_signal_and_gap_durations():
    resampler, signal = ChunkResampler(10_000, 1000), Chunk(np.ones(20_000, np.float32))
    chunks = [out for chunk in (signal, make_gap_chunk(50_000), signal) for out in resampler.push(chunk)]
    samples = np.concatenate([chunk.samples for chunk in chunks + resampler.flush()])
    assert (len(samples), np.isnan(samples).sum()) == (9000, 5000)
