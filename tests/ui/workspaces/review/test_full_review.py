"""A complete review of two difficult records, with labels taken from their reference annotations."""

import numpy as np
import pytest
from PySide6.QtCore import QItemSelectionModel

from ecgwin import formats
from ecgwin.core.labels import Beat
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.review.export import export_beats
from ecgwin.review.session import ReviewSession
from ecgwin.ui.pdf.dialog import ReportDialog
from ecgwin.ui.workspaces.review.pane_tabs import PANES

KEYS = dict(zip(Beat, "NLRSVFEPU", strict=True))


@pytest.mark.parametrize("record", ["208", "222"])
def test_full_keyboard_review_reduces_errors_and_persists_labels(
    record, shared, open_editor, press_keys, wait_for_tasks, wait_until, context, tmp_path
):
    header = shared / "data" / "mitdb" / f"{record}.hea"
    reference = formats.read_annotations(header)[0]
    editor = open_editor(formats.read(header))
    controller, selection, session = editor.controller, editor.selection, editor.controller.session

    def get_reference_keys(times_s):
        """Return the shortcut of each beat's reference label, or Delete for a false detection."""
        rows = find_nearest_indices(reference.time_s, times_s, 0.15)
        return [KEYS[reference.kind[row]] if row >= 0 else "Del" for row in rows]

    def count_errors():
        beats = controller.snapshot.beats
        return sum(key != KEYS[kind] for key, kind in zip(get_reference_keys(beats.time_s), beats.kind, strict=True))

    initial_error_count = count_errors()
    assert sum(len(template.time_s) for template in controller.templates) == controller.snapshot.holter.beat_count

    # Templates: give each of the first twelve the majority reference label of its beats.
    cards = editor.panes.activate_pane("Templates").cards
    for row in range(min(12, cards.count())):
        cards.setCurrentRow(row, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        keys = get_reference_keys(selection.targets_s)
        if (majority_key := max(sorted(set(keys)), key=keys.count)) != KEYS[selection.kind]:
            press_keys(majority_key)
    assert count_errors() <= initial_error_count

    # Step through event categories, then label the suggested beats.
    press_keys("Esc")
    for _ in range(4):
        press_keys("Shift+J")
        event = editor.events.events[0]
        assert event.start_s - 0.3 <= selection.cursor_s <= event.end_s + 0.3
        assert editor.strip.start_s < selection.cursor_s < editor.strip.paper.end_s
    suggested_times_s = set()
    for _ in range(12):
        press_keys("W")
        suggested_times_s.add(selection.cursor_s)
        press_keys(*get_reference_keys(selection.targets_s))
    assert len(suggested_times_s) == 12
    assert count_errors() < initial_error_count
    assert editor.summary.measurements["Ventricular"].startswith(f"{controller.snapshot.holter.ventricular.count:,}")

    for number in range(len(PANES)):
        press_keys(str(number + 1))
        assert not editor.grab().isNull()
    table = editor.panes.activate_pane("Classes").table
    assert table.topLevelItem(2).text(1) == f"{len(controller.snapshot.beats):,}"

    press_keys("B", "Ctrl+R")
    report = editor.window().findChild(ReportDialog)
    report.sign_report("Example Signer")
    wait_for_tasks()
    report.accept()
    wait_until(editor.isActiveWindow)
    assert "Signed" in editor.header.details.text()

    export_beats(session, tmp_path / "beats.csv")
    stored = ReviewSession(context.store, session.recording_id).reading.beats
    assert np.array_equal(stored.kind, controller.snapshot.beats.kind)
    assert np.array_equal(formats.read_labels(tmp_path / "beats.csv")[1], stored.kind)

    while session.undo():
        pass
    assert np.array_equal(session.reading.beats.kind, session.original_reading.beats.kind)
