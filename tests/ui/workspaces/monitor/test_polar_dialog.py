import numpy as np
from PySide6.QtCore import Qt

from ecgwin.core.errors import EcgError
from ecgwin.devices import polar_source
from ecgwin.devices.simulator import simulate_lead
from ecgwin.dsp.resample import resample_signal
from ecgwin.ui.workspaces.monitor.connect_dialog import ConnectDialog
from ecgwin.ui.workspaces.monitor.device_settings import DeviceSettings
from tests.devices.fake_polar import FRAME_SAMPLES, SENSOR, START, STOP, FakePolar, encode_frames
from tests.devices.fakes import find_offset


def test_dialog_scans_on_request_and_previews_selected_sensor(context, window, real_ecg, monkeypatch, wait_until):
    sensor = FakePolar(encode_frames(resample_signal(real_ecg.samples[:3600], 360, 130), 130))
    monkeypatch.setattr(polar_source, "BleakAdapter", lambda: sensor)
    dialog = ConnectDialog(context, "Bed 1", {}, window)
    dialog.show()
    assert sensor.scan_count == 0
    dialog.scan.click()
    wait_until(dialog.scan.isEnabled)
    (item,) = dialog.ports.findItems(SENSOR.name, Qt.MatchFlag.MatchExactly)
    dialog.ports.setCurrentItem(item)
    assert sensor.connected_addresses == []
    dialog.preview.click()
    wait_until(lambda: dialog.sweep.head_s > 5)
    assert dialog.get_device_settings() == DeviceSettings(SENSOR.name, "polar")
    dialog.accept()
    assert sensor.commands == [START, STOP]


def test_dialog_shows_scan_error(context, window, monkeypatch, wait_until):
    class DisabledAdapter:
        async def scan_devices(self):
            raise EcgError("Bluetooth is off")

    monkeypatch.setattr(polar_source, "BleakAdapter", DisabledAdapter)
    dialog = ConnectDialog(context, "Bed 1", {}, window)
    dialog.scan.click()
    wait_until(dialog.scan.isEnabled)
    assert dialog.state.text() == "Bluetooth is off"
    dialog.reject()


def test_sensor_on_bed_alarms_reconnects_and_is_recorded(
    context, controller, view, patients, real_ecg, monkeypatch, wait_until
):
    signal = np.concatenate([real_ecg.samples[: 30 * 360], simulate_lead("vt", 10).samples, real_ecg.samples[:7200]])
    sent_mv = resample_signal(signal, 360, 130).round(3)
    frames = encode_frames(sent_mv, 130)
    sensor = FakePolar(frames[:10] + frames[11:80], frames[80:])
    monkeypatch.setattr(polar_source, "BleakAdapter", lambda: sensor)
    controller.admit_patient(patients[0].id)
    controller.connect_device(DeviceSettings(SENSOR.name, "polar"))
    wait_until(lambda: "vt" in [shown.alarm.kind for shown in controller.current.status.alarms])
    sensor.drop_connection()
    wait_until(lambda: "reconnecting" in view.trace.sweep.message)
    wait_until(lambda: controller.current.signal_buffer.sample_count > len(frames) * FRAME_SAMPLES)
    assert view.vitals.values["ST, mV"] == "n/a"
    controller.close()
    (info,) = context.store.recordings.list_recordings(patients[0].id)
    lead = context.store.recordings.open_recording(info.id).lead()
    first_part = lead.samples[: 80 * FRAME_SAMPLES]
    assert (lead.calibrated, find_offset(sent_mv, first_part), np.isnan(first_part).sum()) == (True, 0, FRAME_SAMPLES)
    assert np.isfinite(lead.samples[:]).sum() == (len(frames) - 1) * FRAME_SAMPLES
    assert sensor.commands == [START, START, STOP]
