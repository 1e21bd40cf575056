import subprocess
import sys

import numpy as np

from ecgwin.core.labels import Priority
from ecgwin.monitoring import tones
from ecgwin.monitoring.audio_output import AudioOutput
from ecgwin.monitoring.central_station import CentralStation
from tests.devices.fakes import make_alsa_environment, wait_until

PLAYBACK_SCRIPT = """
import sys, time
from pathlib import Path
from ecgwin.monitoring.audio_output import AudioOutput
from ecgwin.core.labels import Priority
speaker, out = AudioOutput("ecgfile"), Path(sys.argv[1])
speaker.start(lambda: Priority.HIGH)
while not speaker.fault and not (out.exists() and out.stat().st_size >= int(sys.argv[2])):
    time.sleep(0.01)
speaker.close()
sys.exit(speaker.fault or 0)
"""


def test_alarm_melody_reaches_portaudio_device(tmp_path):
    melody, output_path = tones.synthesize_alarm_burst(Priority.HIGH)[:100_000], tmp_path / "out.raw"
    command = [sys.executable, "-c", PLAYBACK_SCRIPT, output_path, str(melody.nbytes + 65536)]
    subprocess.run(command, env=make_alsa_environment(tmp_path), check=True, timeout=60)
    assert np.trim_zeros(melody).tobytes() in output_path.read_bytes()


def test_missing_audio_device_raises_fault_before_any_alarm(store):
    station = CentralStation(store, AudioOutput("no such device"))
    assert wait_until(station.get_faults)[0].text.startswith("Alarms cannot be heard")
    station.close()
