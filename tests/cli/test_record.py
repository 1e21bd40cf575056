import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest

from ecgwin.cli.main import main
from ecgwin.storage.store import Store
from tests.devices import fakes
from tests.devices.fakes import FakeBoard, find_offset, to_adc_counts, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")


def load_only_recording(home):
    with Store(home) as store:
        (info,) = store.recordings.list_recordings()
        return info, store.recordings.open_recording(info.id).lead().samples[:]


def test_record_stores_text_samples_and_warns_of_wrong_rate(tmp_path, home, real_ecg, capsys):
    sent = to_adc_counts(real_ecg.samples)
    with FakeBoard(tmp_path, fakes.encode_text, sent, 1440) as board:
        assert main(["record", "--port", board.port, "--rate", "360", "--seconds", "25", "--patient", "A7"]) == 0
    info, samples = load_only_recording(home)
    assert (info.record_number, info.duration_s, info.rate_hz) == ("A7", 25, 360)
    find_offset(sent, samples)
    output = capsys.readouterr()
    assert output.out == f"Recording {info.id}: 25.0 s at 360 Hz\n"
    assert "not the stated 360" in output.err
    assert "not the stated 360" in info.warnings[0]


def test_sleep_inhibitor_failure_is_printed_once_and_recording_succeeds(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WAKEPY_FORCE_FAILURE", "1")
    with FakeBoard(tmp_path, fakes.encode_text, [512] * 9000, 360) as board:
        assert main(["record", "--port", board.port, "--rate", "360", "--seconds", "1"]) == 0
    assert capsys.readouterr().err.count("Sleep could not be prevented") == 1


def test_lead_off_during_rate_measurement_is_printed_and_not_stored(tmp_path, home, capsys):
    def encode_line(index, value):
        return b"!\r\n" if 100 < index < 500 else fakes.encode_text(index, value)

    with FakeBoard(tmp_path, encode_line, [512] * 9000, 200) as board:
        assert main(["record", "--port", board.port, "--seconds", "1"]) == 0
    assert capsys.readouterr().err.count("A lead is off") == 1
    assert load_only_recording(home)[0].warnings == ()


@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_terminated_record_loses_at_most_one_second(tmp_path, home, real_ecg, signal_name):
    sent = to_adc_counts(real_ecg.samples, 250)
    with FakeBoard(tmp_path, fakes.encode_olimex, sent, 250) as board, Store(home) as store:
        arguments = ["record", "--port", board.port, "--device", "olimex", "--rate", "250"]
        with subprocess.Popen([sys.executable, "-m", "ecgwin", *arguments]) as recorder:
            try:
                wait_until(lambda: any(info.duration_s > 2 for info in store.recordings.list_recordings()))
                time.sleep(0.2)
            finally:
                last = board.sent
                recorder.send_signal(getattr(signal, signal_name))
    info, samples = load_only_recording(home)
    assert np.isfinite(samples).all()
    assert last - (find_offset(sent, samples) + len(samples)) <= 250
    assert (recorder.returncode, info.state.value) == (
        (0, "complete") if signal_name == "SIGINT" else (-9, "interrupted")
    )


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ([], "no such port"),
        (["--device", "toaster"], "device must be one of"),
        (["--rate", "0"], "must be 15 to 50000 Hz, got 0"),
        (["--rate", "nan"], "--rate must be a finite number"),
        (["--seconds", "-1"], "above zero"),
        (["--patient", "A", "--patient", "B"], "--patient was given 2 times, but --port only 1"),
    ],
)
def test_invalid_input_prints_one_line_and_stores_nothing(tmp_path, home, capsys, arguments, expected_message):
    assert main(["record", "--port", str(tmp_path / "absent"), *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_message in line
    with Store(home) as store:
        assert not store.recordings.list_recordings()


def test_several_ports_pair_with_patients_and_one_failure_stops_no_other(tmp_path, home, real_ecg, capsys):
    signals = np.split(to_adc_counts(real_ecg.samples)[:40_000], 2)
    with ExitStack() as stack:
        arguments = ["record", "--rate", "360", "--seconds", "2", "--patient", "A", "--patient", "B"]
        for name, sent in zip("AB", signals, strict=True):
            (tmp_path / name).mkdir()
            arguments += ["--port", stack.enter_context(FakeBoard(tmp_path / name, fakes.encode_text, sent, 360)).port]
        assert main([*arguments, "--port", str(tmp_path / "absent")]) == 1
    assert capsys.readouterr().err.count("no such port") == 1
    with Store(home) as store:
        infos = sorted(store.recordings.list_recordings(), key=lambda info: info.record_number)
        assert [(info.record_number, info.duration_s) for info in infos] == [("A", 2), ("B", 2)]
        for info, sent in zip(infos, signals, strict=True):
            find_offset(sent, store.recordings.open_recording(info.id).lead().samples[:])
