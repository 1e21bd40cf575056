"""A replacement for `sounddevice` that, like PortAudio, enumerates devices only when it is initialized.

It keeps its state in files beside the module, so that it works in a child process too. `devices.txt` lists
the connected devices, the default first. `NAME.raw` receives what is played on device NAME.
"""

import time
from pathlib import Path

import numpy as np

DIRECTORY = Path(__file__).parent
RATE_HZ = 8000
device_names = []
open_streams = set()


class PortAudioError(Exception):
    pass


def list_connected_devices():
    return (DIRECTORY / "devices.txt").read_text().split()


def _initialize():
    device_names[:] = list_connected_devices()


def _terminate():
    assert not open_streams, "Pa_Terminate invalidates open streams"


def query_devices(device=None, kind=None):
    devices = [
        {"name": name, "index": index, "max_input_channels": 1, "default_samplerate": RATE_HZ}
        for index, name in enumerate(device_names)
    ]
    if kind is None:
        return devices
    for info in devices:
        if device in (None, info["name"], info["index"]):
            return info
    raise PortAudioError(f"Error querying device {device or -1}")


class Stream:
    def __init__(self, rate_hz, *, device, **_):
        self.name = query_devices(device, "any")["name"]
        self.check_connected()
        open_streams.add(self)

    def check_connected(self):
        if self.name not in list_connected_devices():
            raise PortAudioError("Device unavailable")

    def start(self):
        pass

    def stop(self):
        pass

    def close(self):
        open_streams.discard(self)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def write(self, samples):
        self.check_connected()
        if self.name == "unresponsive":
            time.sleep(60)
        if samples.any():
            (DIRECTORY / f"{self.name}.raw").write_bytes(samples.tobytes())
        time.sleep(0.005)

    @property
    def read_available(self):
        self.check_connected()
        return RATE_HZ // 40

    def read(self, frame_count):
        return np.zeros((frame_count, 1), np.float32), False


InputStream = OutputStream = Stream
_initialize()
