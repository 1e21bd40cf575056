"""Combo boxes and fields used in Review."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QSpinBox

from ecgwin.core.formatting import BEAT_LETTERS, BEAT_NAMES
from ecgwin.core.labels import Beat
from ecgwin.ui.context import AppContext


def create_combo_box(name: str) -> QComboBox:
    """Return a combo box that takes no focus on click, so that arrow keys keep moving the cursor."""
    box = QComboBox(maxVisibleItems=20)
    box.setAccessibleName(name)
    box.setToolTip(name)
    box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return box


def create_milliseconds_field(name: str, minimum: int, maximum: int, step: int) -> QSpinBox:
    field = QSpinBox(suffix=" ms", minimum=minimum, maximum=maximum, singleStep=step)
    field.setKeyboardTracking(False)
    field.setAccessibleName(name)
    return field


def create_persistent_combo_box[Value: (int, float, str)](
    context: AppContext, name: str, choices: Mapping[str, Value], default: Value, on_selected: Callable[[Value], object]
) -> QComboBox:
    """Return a combo box whose selection is stored in the settings."""
    setting = context.settings.get_option("review/" + name.lower().replace(" ", "_"), default)
    box = create_combo_box(name)
    for text, value in choices.items():
        box.addItem(text, value)
    stored_value = setting.get()
    box.setCurrentIndex(list(choices.values()).index(stored_value if stored_value in choices.values() else default))

    def save_selection() -> None:
        setting.set(box.currentData())
        on_selected(box.currentData())

    box.currentIndexChanged.connect(save_selection)
    return box


def create_beat_type_combo_box(on_changed: Callable[[], object]) -> QComboBox:
    """Return a combo box whose data is a `Beat` code, or -1 for all types."""
    box = create_combo_box("Beat type to show")
    box.addItem("All beat types", -1)
    for kind in Beat:
        box.addItem(f"{BEAT_LETTERS[kind]}  {BEAT_NAMES[kind]}", int(kind))
    box.currentIndexChanged.connect(lambda: on_changed())
    return box


def escape_mnemonics(text: str) -> str:
    """Escape ampersands, which a menu would interpret as mnemonics."""
    return text.replace("&", "&&")
