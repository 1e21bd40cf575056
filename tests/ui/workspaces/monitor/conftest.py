from contextlib import closing

import numpy as np
import pypdfium2
import pytest

from ecgwin.core.recording import Lead
from ecgwin.devices import port
from ecgwin.devices.replay import ReplaySource
from ecgwin.devices.simulator import simulate_lead
from ecgwin.devices.source import Chunk
from ecgwin.storage.patients import Patient


@pytest.fixture(autouse=True)
def no_real_ports(monkeypatch):
    monkeypatch.setattr(port, "comports", list)


def read_pdf_texts(pdf):
    with closing(pypdfium2.PdfDocument(pdf)) as document:
        return [page.get_textpage().get_text_bounded() for page in document]


def make_patient_answer(number):
    def select_patient(dialog):
        dialog.picker.search.setText(number)
        dialog.ok.click()

    return select_patient


def accept_confirmation(box):
    next(button for button in box.buttons() if button.property("role") == "danger").click()


class ManualSource(ReplaySource):
    """Delivers only the chunks that the test queues, so that nothing depends on machine speed."""

    def __init__(self, calibrated):
        super().__init__(Lead("II", 360, np.empty(0), calibrated), "a test")
        self.pending_chunks = []

    def read(self):
        return [self.pending_chunks.pop(0)] if self.pending_chunks else []


@pytest.fixture
def workspace(window):
    window.show_workspace("monitor")
    return window.get_workspace("monitor")


@pytest.fixture
def view(workspace):
    return workspace.bed_view


@pytest.fixture
def controller(window):
    return window.station_controller


@pytest.fixture
def feed_signal(view, controller, wait_until):
    """Feed the monitor samples, or seconds of a scenario, and wait until they are on screen."""

    def push_samples(signal, seconds=None, *, calibrated=True):
        if not isinstance(controller.bed.source, ManualSource):
            controller.start_replay(ManualSource(calibrated))
        wait_until(lambda: controller.current.signal_buffer)
        samples = signal if seconds is None else simulate_lead(signal, seconds).samples
        end_s = controller.current.signal_buffer.end_s + len(samples) / 360
        controller.bed.source.pending_chunks.append(Chunk(samples))
        wait_until(lambda: view.trace.sweep.head_s > end_s - 0.005)

    return push_samples


@pytest.fixture
def patients(context):
    return [
        context.store.patients.add_patient(Patient(f"EX-{number}", f"Example {name}"))
        for number, name in ((1, "One"), (2, "Two"))
    ]
