"""WAV files, from a sound card or an amplifier that records like one."""

import re
from functools import partial
from pathlib import Path

import soundfile

from ecgwin.core.array_types import FloatArray
from ecgwin.formats.contents import Channel, FileContents
from ecgwin.formats.lazy_samples import LazySamples
from ecgwin.formats.validation import format_truncation_warning


def read(path: Path) -> FileContents:
    info = soundfile.info(path)
    channels = [
        Channel(
            f"channel {index + 1}" if info.channels > 1 else "",
            "",
            info.samplerate,
            LazySamples(info.frames, partial(_read_samples, path, index)),
        )
        for index in range(info.channels)
    ]
    # libsndfile corrects the length of a truncated file, and reports that only in its log.
    is_truncated = re.search(r"^data : \d+ \(should be", info.extra_info, re.MULTILINE)
    return FileContents(channels, warnings=[format_truncation_warning(info.duration)] if is_truncated else [])


def _read_samples(path: Path, channel: int, start: int, stop: int) -> FloatArray:
    frames, _ = soundfile.read(path, start=start, stop=stop, dtype="float32", always_2d=True)
    samples: FloatArray = frames[:, channel]
    return samples
