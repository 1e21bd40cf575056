"""Offers the alarms that were marked false on the monitor, whose beats are worth correcting before training."""

from functools import partial

from PySide6.QtWidgets import QMenu, QPushButton

from ecgwin.core.formatting import ALARM_NAMES, format_count
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import create_menu_button

MAX_LISTED_ALARMS = 25


def create_false_alarm_button(context: AppContext) -> QPushButton:
    def list_alarms(menu: QMenu) -> None:
        store = context.store
        for entry in store.alarms.list_false_alarms()[:MAX_LISTED_ALARMS]:
            if entry.recording_id and entry.patient_id:
                name = store.patients.get_patient(entry.patient_id).label.replace("&", "&&")
                text = f"{entry.sounded_at:%Y-%m-%d %H:%M}  {ALARM_NAMES[entry.alarm.kind]}  ·  {name}"
                menu.addAction(text, partial(context.open_recording, entry.recording_id, entry.alarm.start_s))

    return create_menu_button(list_alarms, "Open one in Review and correct its beats, to train on them", "caution")


def update_false_alarm_button(button: QPushButton, context: AppContext) -> None:
    count = len(context.store.alarms.list_false_alarms())
    button.setText(f"{format_count(count, 'false alarm')} to learn from")
    button.setVisible(count > 0)
