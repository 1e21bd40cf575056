from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from ecgwin.analysis.relabeling import recompute_rhythms
from ecgwin.core.formatting import BEAT_LETTERS
from ecgwin.core.labels import AlarmKind, Priority, Rhythm
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Alarm, Beats, Episode, Intervals, Reading
from ecgwin.reporting.composition import compose_report
from ecgwin.reporting.conclusion import build_conclusion
from ecgwin.reporting.document import Paragraph, StripFigure, TwelveLeadFigure
from ecgwin.reporting.report_data import ReportData, ReportOptions
from ecgwin.reporting.strips import STRIP_S, list_strips
from ecgwin.reporting.tables import summarize_intervals
from ecgwin.review.interval_trend import IntervalTrend
from ecgwin.review.session import ReviewSession
from ecgwin.review.snapshot import ReviewSnapshot
from ecgwin.storage.reports import ReportDraft
from ecgwin.storage.store import Store
from ecgwin.storage.studies import Study, Symptom

KINDS = {letter: beat for beat, letter in BEAT_LETTERS.items()}
NORMAL = [("N", 0.8)] * 40


@pytest.fixture
def open_session(home):
    """Return a function that stores sinus beats, given as (letter, preceding RR interval in seconds)."""

    def store_beats(beats, lead_names=("II",), **fields):
        time_s, kinds = np.cumsum([rr_s for _, rr_s in beats]), [KINDS[letter] for letter, _ in beats]
        duration_s = float(np.ceil(time_s[-1] + 0.1))
        leads = tuple(Lead(name, 100.0, np.zeros(int(100 * duration_s), np.float32)) for name in lead_names)
        recording_id = store.recordings.add_recording(Recording(leads, datetime(2025, 1, 2, 9)))
        labeled = Beats.from_labels(time_s, kinds, np.full(len(kinds), Rhythm.SINUS))
        reading = Reading("II", 100, duration_s, "test", labeled, (Episode(Rhythm.SINUS, 0, duration_s),))
        fields = {"intervals_ms": Intervals(160, 90, 380, 410), "st_mv": {"II": 0.0}} | fields
        store.results.save_result(recording_id, replace(recompute_rhythms(reading, labeled, []), **fields))
        return ReviewSession(store, recording_id)

    with Store(home) as store:
        yield store_beats


def list_statements(session):
    return [statement.text for statement in build_conclusion(ReportData.from_session(session))]


def list_elements(report_data):
    return [
        element for section in compose_report(report_data, ReportOptions()).sections for element in section.elements
    ]


def test_conclusion_starts_with_most_urgent_finding(open_session):
    session = open_session([*NORMAL * 3, ("N", 3.2), *NORMAL, *[("V", 0.4)] * 4, *NORMAL])
    session.mark_episode(10, 50, Rhythm.AFIB)
    session.store.studies.save_study(session.recording_id, Study(symptoms=(Symptom(120, "Dizzy"),)))
    expected_starts = [
        "Non-sustained ventricular tachycardia: 1 episode of 4 beats at 150 /min, at 09:02:11",
        "1 pause of 3.20 s, at 09:01:36",
        "Atrial fibrillation: 1 episode of 40 s at 75 /min",
        "Sinus rhythm for",
        "4 ventricular ectopic beats (2.0%), with 1 run (4 beats, 150 /min). No supraventricular ectopy.",
        "Not detected: second- or third-degree AV block.",
        "“Dizzy” at 09:02: sinus rhythm",
        "Infarction and hypertrophy are not assessed.",
    ]
    statements = list_statements(session)
    assert [text[: len(start)] for text, start in zip(statements, expected_starts, strict=True)] == expected_starts


def test_vt_that_outlasts_recording_is_not_called_non_sustained(open_session):
    assert list_statements(open_session([*NORMAL, *[("V", 0.4)] * 20]))[0].startswith("Ventricular tachycardia")


@pytest.mark.parametrize(
    ("intervals", "expected", "unexpected"),
    [
        (Intervals(160, 90, 470, 505), "Prolonged QT: QTc 505 ms", "Could not"),
        (Intervals(160, 140, 470, 505), "Could not be assessed: QT prolongation (wide QRS)", "Prolonged QT"),
        (Intervals(240, 90), "First-degree AV block: PR 240 ms", "Prolonged QT"),
        (Intervals(None, 90), "Could not be assessed: PR and QT (not measurable in the median beat)", "First-degree"),
    ],
)
def test_conclusion_states_interval_findings_and_limits(open_session, intervals, expected, unexpected):
    text = " ".join(list_statements(open_session(NORMAL, intervals_ms=intervals)))
    assert expected in text
    assert unexpected not in text


@pytest.mark.parametrize(("qrs_ms", "is_stated"), [(90, True), (125, False)])
def test_long_qtc_in_trend_is_stated_unless_qrs_is_wide(open_session, qrs_ms, is_stated):
    report_data = ReportData.from_session(open_session(NORMAL, intervals_ms=Intervals(160, qrs_ms, 420, 460)))
    trend = IntervalTrend(60, *np.array([[0, 60], [160, 160], [110, 110], [420, 450], [460, 490]], float), {})
    text = " ".join(item.text for item in build_conclusion(replace(report_data, interval_trend=trend)))
    assert ("480 ms or more in 1 of 2 measured periods, up to 490 ms" in text) == is_stated


def test_marked_af_has_no_pr_interval(open_session):
    session = open_session(NORMAL)
    session.mark_episode(0, 100, Rhythm.AFIB)
    assert list_statements(session)[0] == "Atrial fibrillation throughout."
    assert session.reading.intervals_ms.pr is None


def test_undetermined_rhythm_excludes_neither_af_nor_block(open_session):
    session = open_session(NORMAL * 2)
    session.mark_episode(0, 100, Rhythm.UNDETERMINED)
    text = " ".join(list_statements(session))
    assert "Not detected: ventricular tachycardia; pauses of 2.5 s or more." in text
    assert "Sinus" not in text


def test_custom_rhythm_is_reported_unless_anonymous(open_session):
    session = open_session(NORMAL * 2)
    session.mark_episode(10, 20, "2:1 block, Zyxwvu")
    session.store.studies.save_study(session.recording_id, Study(*["Zyxwvu"] * 3, symptoms=(Symptom(5, "Zyxwvu"),)))
    assert list_statements(session)[0].startswith("2:1 block, Zyxwvu: 1 episode of 10 s")
    text = repr(list_elements(ReportData.from_session(session).to_anonymous()))
    assert "User-defined rhythm 1" in text
    assert "Zyxwvu" not in text


def test_every_named_event_has_strip(open_session):
    runs = [[("V", 0.5)] * 6, [("V", 0.3)] * 3, [("S", 0.5)] * 5, [("S", 0.35)] * 3, [("N", 4.5)]]
    report_data = ReportData.from_session(open_session([beat for run in runs for beat in (*NORMAL, *run)] + NORMAL))
    holter, strips = report_data.holter, list_strips(report_data, ReportDraft())
    named = [holter.slowest, holter.fastest, holter.longest_interval, *report_data.episodes]
    named += [
        run for item in (holter.ventricular, holter.supraventricular) for run in (item.longest_run, item.fastest_run)
    ]
    for event in named:
        assert any(0 < (event.start_s + event.end_s) / 2 - strip.start_s < STRIP_S for strip in strips), event
    assert "Asystole: 1 episode of 4.5 s" in " ".join(item.text for item in build_conclusion(report_data))


def test_holter_prints_analyzed_leads_and_names_the_others(open_session):
    elements = list_elements(ReportData.from_session(open_session(NORMAL * 2, ("II", "V1", "V5"), leads=("II", "V1"))))
    strips = [element for element in elements if isinstance(element, StripFigure)]
    assert {tuple(tracing.lead.name for tracing in strip.tracings) for strip in strips} == {("II", "V1")}
    text = " ".join(element.text for element in elements if isinstance(element, Paragraph))
    assert "V5 not analyzed or in the strips" in text
    assert "one median of 48 beats, from 09:00:" in text


@pytest.mark.parametrize("lead_names", [("II", "I", "V1", "X"), ("II", "I", "V1", "V2", "V3", "V4", "V5", "V6", "V4R")])
def test_short_recording_prints_every_lead(open_session, lead_names):
    printed = set()
    for element in list_elements(ReportData.from_session(open_session(NORMAL[:12], lead_names))):
        if isinstance(element, StripFigure):
            printed |= {tracing.lead.name for tracing in element.tracings}
        elif isinstance(element, TwelveLeadFigure):
            printed |= {cell.label for cell in element.page.cells}
    assert printed >= set(lead_names)


def test_asystole_is_longer_than_longest_pause_only_with_explanation(open_session):
    session = open_session([*NORMAL, ("N", 5.0), *NORMAL, ("N", 8.0), *NORMAL])
    assert list_statements(session)[0].endswith("longest 8 s, at 09:01:09.")
    session.mark_episode(76, 76.9, Rhythm.NOISE)
    asystole, pause = list_statements(session)[:2]
    assert "longest 7 s, at 09:01:09. That episode is not a readable RR interval" in asystole
    assert pause.startswith("1 pause of 5.00 s")


def test_review_and_report_select_same_longest_run(open_session):
    session = open_session([*NORMAL, *[("V", 0.5)] * 4, *NORMAL, *[("V", 0.4)] * 4, *NORMAL])
    assert " ".join(list_statements(session)).count("longest 4 beats") == 2
    assert "120 /min" not in " ".join(list_statements(session))
    events = [
        event
        for event in ReviewSnapshot.from_session(session).highlights
        if event.subject == Rhythm.VT or event.beats == 4
    ]
    assert [round(event.start_s) for event in events] == [66, 66]


def test_ectopic_beat_without_finding_is_called_possible(open_session):
    session = open_session([*NORMAL, ("V", 0.5), *NORMAL])
    original = session.original_reading
    session.save_result(replace(original, beats=replace(original.beats, confidence=original.beats.confidence / 2)))
    assert "1 possible ventricular ectopic beat" in " ".join(list_statements(session))
    session.confirm_beats(original.beats.time_s[40:41], original.beats.kind[40:41])
    assert "1 ventricular ectopic beat" in " ".join(list_statements(session))


def test_bedside_alarm_is_named_once_its_episode_is_relabeled_away(open_session):
    session = open_session([*NORMAL, *[("V", 0.4)] * 6, *NORMAL])

    def describe_study():
        report_data = replace(
            ReportData.from_session(session), bedside_alarms=(Alarm(AlarmKind.VT, Priority.HIGH, 35, 38),)
        )
        return " ".join(item.text for item in build_conclusion(report_data))

    assert "Bedside" not in describe_study()
    session.relabel_beats(session.reading.beats.time_s, KINDS["N"])
    assert (
        "Bedside alarms without a matching episode in this analysis: ventricular tachycardia (1)." in describe_study()
    )


@pytest.mark.parametrize(
    ("axis_deg", "expected"), [(-30.2, []), (-74, ["Left"]), (110, ["Right"]), (-120, ["Extreme"]), (None, [])]
)
def test_axis_deviation_is_named(open_session, axis_deg, expected):
    statements = list_statements(open_session(NORMAL, axis_deg=axis_deg))
    assert [text.split()[0] for text in statements if "axis deviation" in text] == expected


def test_interval_lies_within_its_printed_range(open_session):
    report_data = ReportData.from_session(open_session(NORMAL, intervals_ms=Intervals(None, 90, 380, 410)))
    trend = IntervalTrend(60, *np.array([[0, 60], [160, 170], [80, 95], [370, 390], [385, 400]], float), {})
    rows = dict(summarize_intervals(replace(report_data, interval_trend=trend)).rows)
    assert (rows["PR"], rows["QTc (Fridericia)"]) == ("–", "410 ms (385–410)")
