"""A live recording's timing warnings reach Review and the report."""

import math
from contextlib import closing
from dataclasses import replace

import numpy as np
from PySide6.QtWidgets import QLabel

from ecgwin.devices.replay import ReplaySource
from ecgwin.devices.simulator import simulate_lead
from ecgwin.devices.source import Notice, NoticeKind
from ecgwin.monitoring.central_station import CentralStation
from ecgwin.monitoring.status import ConnectionState
from ecgwin.reporting.report_data import ReportData, ReportOptions
from ecgwin.services.analysis import open_analyzed_session
from ecgwin.ui.pdf.pages import render_report_pdf
from tests.devices.fakes import wait_until


def test_wrong_rate_and_lost_samples_are_shown_in_review_and_report(window, context, wait_for_tasks, read_page_texts):
    lead = simulate_lead("sinus", 12)
    samples = lead.samples.copy()
    samples[720:900] = np.nan
    source = ReplaySource(replace(lead, samples=samples), "example", math.inf)
    source.notices = (Notice(NoticeKind.WRONG_RATE, "The stated rate is wrong"),)
    with closing(CentralStation(context.store)) as station:
        bed = station.add_bed()
        bed.connect_source(source, record=True)
        wait_until(lambda: bed.get_status().connection_state == ConnectionState.ENDED)
    recording_id = bed.get_status().recording_id
    context.open_recording(recording_id)
    wait_for_tasks()
    labels = window.get_workspace("review").findChildren(QLabel)
    review_text = " ".join(label.text() for label in labels if label.isVisible())
    content = ReportData.from_session(open_analyzed_session(context.store, recording_id))
    report_text = read_page_texts(render_report_pdf(content, ReportOptions()))[0]
    for expected in "The stated rate is wrong.", "Lost samples: 180 (0.5 s)":
        assert expected in review_text
        assert expected in report_text
