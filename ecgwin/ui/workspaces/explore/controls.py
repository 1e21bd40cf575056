"""The small controls of Explore's panels."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QLineEdit, QSizePolicy, QSlider, QSpinBox, QWidget

type OptionControl = QAction | QComboBox | QDoubleSpinBox | QLineEdit | QSlider | QSpinBox


def get_control_value(control: OptionControl) -> Any:
    match control:
        case QAction():
            return control.isChecked()
        case QComboBox():
            return control.currentData()
        case QLineEdit():
            return control.text()
    return control.value()


def set_control_value(control: OptionControl, value: Any) -> None:
    match control:
        case QAction():
            control.setChecked(value)
        case QComboBox():
            control.setCurrentIndex(max(control.findData(value), 0))
        case QLineEdit():
            control.setText(value)
        case _:
            control.setValue(value)


def set_description[Widget: QWidget](widget: Widget, tooltip: str) -> Widget:
    widget.setToolTip(tooltip)
    widget.setAccessibleName(tooltip)
    return widget


def create_spin_box(tooltip: str, minimum: int, maximum: int, prefix: str = "", suffix: str = "") -> QSpinBox:
    """Return a spin box that emits its value only when editing is finished."""
    box = set_description(QSpinBox(prefix=prefix, suffix=suffix, minimum=minimum, maximum=maximum), tooltip)
    box.setKeyboardTracking(False)
    return box


def create_compact_combo(tooltip: str) -> QComboBox:
    """Return a combo box whose width does not depend on its items."""
    box = set_description(QComboBox(minimumContentsLength=9), tooltip)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return box


def replace_items(box: QComboBox, texts: Sequence[str]) -> None:
    """Replace the items without emitting signals, keeping the current text if it is still present."""
    previous_text = box.currentText()
    box.blockSignals(True)
    box.clear()
    box.addItems(list(texts))
    box.setCurrentIndex(max(box.findText(previous_text), 0))
    box.blockSignals(False)
