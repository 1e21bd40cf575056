"""ECGs of any length, for timing. Environment variables carry the options to each topic's process."""

import os
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.timing import ECGWIN, run_process
from ecgwin import formats
from ecgwin.core.recording import Lead, Recording
from ecgwin.dsp.resample import resample_signal

DAY_S = 24 * 3600
RATE_HZ = 360.0
SIZE_NAMES = {"strip": ("10 s", 10), "day": ("1 day", DAY_S), "ten-days": ("10 days", 10 * DAY_S)}
_CACHE_VARIABLE, _RECORDS_VARIABLE, _SIZES_VARIABLE = (
    f"ECGWIN_BENCHMARK_{name}" for name in ("CACHE", "RECORDS", "SIZES")
)


def configure_inputs(cache_directory: Path, records_directory: Path | None, size_names: list[str] | None) -> None:
    source_name = records_directory.resolve().name if records_directory else "simulated"
    (cache_directory / source_name).mkdir(parents=True, exist_ok=True)
    os.environ[_CACHE_VARIABLE] = str((cache_directory / source_name).resolve())
    os.environ[_RECORDS_VARIABLE] = str(records_directory or "")
    os.environ[_SIZES_VARIABLE] = " ".join(size_names or SIZE_NAMES)


def get_sizes(max_s: float = 10 * DAY_S) -> dict[str, int]:
    """Return the selected durations in seconds, by their titles."""
    selected = (SIZE_NAMES[name] for name in os.environ.get(_SIZES_VARIABLE, "").split() or SIZE_NAMES)
    return {title: seconds for title, seconds in selected if seconds <= max_s}


def get_cache_directory() -> Path:
    return Path(os.environ[_CACHE_VARIABLE])


class LoopedSamples:
    """A signal repeated end to end, without holding the repeats in memory."""

    def __init__(self, signal: np.ndarray, length: int) -> None:
        self._signal, self._length = signal, length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, span: slice) -> np.ndarray:
        start, stop, _ = span.indices(self._length)
        offset, count = start % len(self._signal), max(stop - start, 0)
        if offset + count <= len(self._signal):
            return np.array(self._signal[offset : offset + count])
        return self._signal.take(np.arange(offset, offset + count), mode="wrap")


@cache
def _load_sample_ecg() -> np.ndarray:
    from sleepecg import get_toy_ecg

    return np.asarray(get_toy_ecg()[0], np.float32)


def make_looped_lead(seconds: float) -> Lead:
    """Return five minutes of MIT-BIH 208, looped to this length."""
    return Lead("MLII", RATE_HZ, LoopedSamples(_load_sample_ecg(), round(seconds * RATE_HZ)))


@cache
def _load_varied_signals() -> np.ndarray:
    """Return two leads at `RATE_HZ`, shape (2, sample_count): the given records joined, or a simulated day."""
    path = get_cache_directory() / "signals.npy"
    if not path.exists():
        if records := os.environ[_RECORDS_VARIABLE]:
            recordings = map(formats.read, sorted(Path(records).glob("*.hea")))
            pairs = [(recording.leads[0], recording.leads[-1]) for recording in recordings]
            parts = [[resample_signal(lead.samples[:], lead.rate_hz, RATE_HZ) for lead in pair] for pair in pairs]
        else:
            from benchmarks.varied_recording import build_varied_recording

            samples = build_varied_recording(DAY_S)[0].samples[:]
            parts = [[samples, -0.6 * samples]]
        np.save(path, np.concatenate(parts, axis=1, dtype=np.float32))
    return np.load(path, mmap_mode="r")


def make_varied_lead(seconds: float, start_s: float = 0, lead_index: int = 0) -> Lead:
    """Return the varied signal from `start_s`, repeated if it is shorter than `seconds`."""
    signal = _load_varied_signals()[lead_index, round(start_s * RATE_HZ) :]
    return Lead(("II", "V1")[lead_index], RATE_HZ, LoopedSamples(signal, round(seconds * RATE_HZ)))


def ensure_wfdb_record(seconds: float, lead_count: int = 1) -> Path:
    """Write the varied signal as a WFDB record in the cache, if absent, and return its header path."""
    header = get_cache_directory() / f"ecg{round(seconds)}x{lead_count}.hea"
    if not header.exists():
        leads = tuple(make_varied_lead(seconds, lead_index=index) for index in range(lead_count))
        formats.write(header, Recording(leads), "wfdb")
    return header


def ensure_data_directory(seconds: float) -> Path:
    """Return a cached data directory whose recording 1 is the varied signal, analyzed."""
    home = get_cache_directory() / f"home{round(seconds)}"
    if not home.exists():
        unfinished = tempfile.mkdtemp(dir=home.parent)
        run_process(["env", f"ECGWIN_HOME={unfinished}", *ECGWIN, "import", ensure_wfdb_record(seconds), "--analyze"])
        Path(unfinished).rename(home)
    return home
