"""Sound devices that are connected, removed or made the default while ECGWin runs."""

import importlib
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest

from ecgwin.core.labels import Priority
from ecgwin.devices import sound
from ecgwin.monitoring import audio_output
from ecgwin.monitoring.audio_output import AudioOutput
from tests.devices.fakes import wait_until


@pytest.fixture
def set_devices(tmp_path, monkeypatch):
    """Install the fake `sounddevice`, and return a function that sets the connected devices."""

    def write_devices(*names):
        with (tmp_path / "devices.txt").open("r+") as file:
            file.write(" ".join(names).ljust(80))

    (tmp_path / "devices.txt").touch()
    shutil.copy(Path(__file__).with_name("fake_sounddevice.py"), tmp_path / "sounddevice.py")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    monkeypatch.setattr(audio_output, "_RETRY_INTERVAL_S", 0.1)
    monkeypatch.setattr(sound, "RETRY_INTERVAL_S", 0.05)
    importlib.import_module("sounddevice")
    yield write_devices
    del sys.modules["sounddevice"]


@pytest.fixture
def speaker(set_devices):
    with closing(AudioOutput()) as speaker:
        speaker.start(lambda: Priority.HIGH)
        yield speaker


def test_alarm_plays_on_speaker_connected_later(set_devices, speaker, tmp_path):
    wait_until(lambda: "there is no sound device" in speaker.fault)
    set_devices("speaker")
    wait_until((tmp_path / "speaker.raw").exists)
    wait_until(lambda: not speaker.fault)


def test_alarm_follows_new_default_without_closing_input_stream(set_devices, speaker, tmp_path):
    set_devices("speaker", "amplifier")
    with closing(sound.SoundSource("amplifier")) as source:
        source.open(lambda _: None)
        (input_stream,) = sys.modules["sounddevice"].open_streams
        wait_until((tmp_path / "speaker.raw").exists)
        set_devices("headset", "speaker", "amplifier")
        wait_until((tmp_path / "headset.raw").exists)
        assert "amplifier" in sound.list_inputs()
        assert sys.modules["sounddevice"].open_streams == {input_stream}


def test_unresponsive_output_is_reported_and_recovers(set_devices, speaker, tmp_path, monkeypatch):
    set_devices("speaker")
    wait_until((tmp_path / "speaker.raw").exists)
    with monkeypatch.context() as patch:
        patch.setattr("ecgwin.monitoring.audio_process.REPLY_TIMEOUT_S", 0.3)
        set_devices("unresponsive")
        wait_until(lambda: "did not respond" in speaker.fault)
    set_devices("headset")
    wait_until((tmp_path / "headset.raw").exists)


def test_list_inputs_includes_device_connected_later(set_devices):
    assert sound.list_inputs() == []
    set_devices("amplifier")
    assert sound.list_inputs() == ["amplifier"]


def test_input_reconnects_by_name_when_device_index_changes(set_devices):
    set_devices("amplifier", "microphone")
    with closing(sound.SoundSource()) as source:
        source.open(lambda _: None)
        set_devices("microphone")
        source.read()
        assert source.connection_error
        set_devices("microphone", "amplifier")
        wait_until(lambda: source.read() is not None and not source.connection_error)
        assert [stream.name for stream in sys.modules["sounddevice"].open_streams] == ["amplifier"]
