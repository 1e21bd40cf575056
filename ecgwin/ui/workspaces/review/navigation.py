"""Keyboard shortcuts for navigating a recording."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from ecgwin.ui.widgets.basics import ShortcutKeys, add_action
from ecgwin.ui.workspaces.review.event_list import EventList
from ecgwin.ui.workspaces.review.label_bar import LabelBar
from ecgwin.ui.workspaces.review.overview import Overview
from ecgwin.ui.workspaces.review.selection import BeatSelection
from ecgwin.ui.workspaces.review.strip import ReviewStrip


def add_arrow_keys(strip: ReviewStrip, selection: BeatSelection, events: EventList, labels: LabelBar) -> list[QAction]:
    """Add and return the arrow actions. They are widget-scoped, since lists and fields use arrows too."""
    commands: tuple[tuple[str, ShortcutKeys, Callable[[], object]], ...] = (
        ("Previous beat", "Left", lambda: selection.move_to_adjacent_beat(-1)),
        ("Next beat", "Right", lambda: selection.move_to_adjacent_beat(1)),
        ("Previous event", "Up", lambda: events.move_to_adjacent_event(-1)),
        ("Next event", "Down", lambda: events.move_to_adjacent_event(1)),
        ("Previous strip", "PgUp", lambda: strip.scroll_pages(-0.9)),
        ("Next strip", "PgDown", lambda: strip.scroll_pages(0.9)),
        ("Start of the recording", "Home", lambda: selection.move_cursor(0, 3)),
        ("End of the recording", "End", lambda: selection.move_cursor(float("inf"), 3)),
        (
            "Calipers to the beat before",
            "Shift+Left",
            lambda: selection.extend_segment(selection.find_adjacent_beat(-1)),
        ),
        (
            "Calipers to the beat after",
            "Shift+Right",
            lambda: selection.extend_segment(selection.find_adjacent_beat(1)),
        ),
        ("Move the beat or caliper 10 ms earlier", "Ctrl+Left", lambda: labels.move_by_step(-1)),
        ("Move the beat or caliper 10 ms later", "Ctrl+Right", lambda: labels.move_by_step(1)),
        ("Switch the active caliper", "Shift+Up", selection.switch_active_caliper),
    )
    actions = [add_action(strip, *command) for command in commands]
    for action in actions:
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
    return actions


def add_letter_keys(parent: QWidget, selection: BeatSelection, events: EventList, overview: Overview) -> None:
    commands: tuple[tuple[str, ShortcutKeys, Callable[[], object]], ...] = (
        ("Previous event, from anywhere", "K", lambda: events.move_to_adjacent_event(-1)),
        ("Next event, from anywhere", "J", lambda: events.move_to_adjacent_event(1)),
        ("Previous event type", "Shift+K", lambda: events.move_to_adjacent_category(-1)),
        ("Next event type", "Shift+J", lambda: events.move_to_adjacent_category(1)),
        ("Previous beat of the selected ones, or of this type", ",", lambda: selection.move_to_similar_beat(-1)),
        ("Next beat of the selected ones, or of this type", ".", lambda: selection.move_to_similar_beat(1)),
        ("Back to all the selected beats", "G", selection.select_whole_group),
        ("Start a long segment here", "I", selection.start_segment),
        ("End the segment here", "O", selection.end_segment),
        ("Zoom the overview in", "Z", lambda: overview.zoom_by(0.5)),
        ("Zoom the overview out", "Shift+Z", lambda: overview.zoom_by(2)),
    )
    for command in commands:
        add_action(parent, *command)
