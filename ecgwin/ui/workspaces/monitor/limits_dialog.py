"""The alarm limits of a patient or a unit profile, and the medium alarms that are on."""

from PySide6.QtWidgets import QCheckBox, QDialogButtonBox, QDoubleSpinBox, QGridLayout, QWidget

from ecgwin.analysis.alarms.limits import DEFAULT_LIMITS, LIMIT_RANGES, AlarmLimits
from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import ALARM_NAMES, PRIORITY_MARKS, format_sentence
from ecgwin.core.labels import AlarmKind, Priority
from ecgwin.ui.widgets.basics import create_label, set_accessible_name
from ecgwin.ui.widgets.dialogs import FormDialog

_LIMITS = {
    AlarmKind.EXTREME_TACHY: [("extreme_tachy_bpm", "over", "/min")],
    AlarmKind.TACHY: [("tachy_bpm", "over", "/min")],
    AlarmKind.BRADY: [("brady_bpm", "under", "/min")],
    AlarmKind.EXTREME_BRADY: [("extreme_brady_bpm", "under", "/min")],
    AlarmKind.ASYSTOLE: [("asystole_s", "after", "s")],
    AlarmKind.PAUSE: [("pause_s", "from", "s")],
    AlarmKind.VT: [("vt_bpm", "over", "/min"), ("vt_beats", "for", "beats")],
    AlarmKind.SVT: [("svt_bpm", "over", "/min"), ("svt_beats", "for", "beats")],
    AlarmKind.PVC_RATE: [("pvc_per_minute", "over", "/min")],
}


class LimitsDialog(FormDialog):
    def __init__(self, limits: AlarmLimits, defaults: AlarmLimits, scope_text: str, parent: QWidget) -> None:
        grid, error_label = QGridLayout(), create_label(role="danger", wrap=True)
        super().__init__(
            parent, "Alarm limits", create_label(scope_text, "muted", wrap=True), grid, error_label, action_text="Apply"
        )
        self.limits, self.error_label = limits, error_label
        self.fields: dict[str, QDoubleSpinBox] = {}
        self.switches = {kind: QCheckBox(ALARM_NAMES[kind]) for kind in AlarmKind if kind.priority == Priority.MEDIUM}
        for row_index, (kind, parts) in enumerate(_LIMITS.items()):
            grid.addWidget(
                create_label(PRIORITY_MARKS[kind.priority], "danger" if kind.priority == "high" else "warning"),
                row_index,
                0,
            )
            grid.addWidget(self.switches.get(kind) or create_label(ALARM_NAMES[kind]), row_index, 1)
            for part_index, (name, preposition, unit) in enumerate(parts):
                self.fields[name] = _create_limit_field(name, unit, f"{ALARM_NAMES[kind]} {preposition}")
                grid.addWidget(create_label(preposition, "muted"), row_index, 2 + 2 * part_index)
                grid.addWidget(self.fields[name], row_index, 3 + 2 * part_index)
        others = [kind for kind in self.switches if kind not in _LIMITS]
        for index, kind in enumerate(others):
            row_index = len(_LIMITS) + index // 2
            grid.addWidget(self.switches[kind], row_index, 1 + index % 2, 1, 4 if index % 2 else 1)
            if not index % 2:
                grid.addWidget(create_label(PRIORITY_MARKS[kind.priority], "warning"), row_index, 0)
        note = create_label("Clear a box to turn that alarm off. High alarms (!!!) cannot be turned off.", "muted")
        grid.addWidget(note, grid.rowCount(), 0, 1, 6)
        self._set_field_values(limits)
        for field in self.fields.values():
            field.valueChanged.connect(self._validate_limits)
        for switch in self.switches.values():
            switch.toggled.connect(self._validate_limits)
        restore_button = self.buttons.addButton(QDialogButtonBox.StandardButton.RestoreDefaults)
        restore_button.clicked.connect(lambda: self._set_field_values(defaults))
        next(iter(self.fields.values())).setFocus()

    def accept(self) -> None:
        # An incomplete number would silently revert to the last valid value.
        for field in self.fields.values():
            if not field.hasAcceptableInput():
                self.error_label.setText(f"{field.accessibleName()}: use {field.toolTip()}.")
                return
        super().accept()

    def _set_field_values(self, limits: AlarmLimits) -> None:
        for name in LIMIT_RANGES:
            self.fields[name].setValue(getattr(limits, name))
        for kind, switch in self.switches.items():
            switch.setChecked(kind not in limits.disabled)

    def _validate_limits(self) -> None:
        values = {name: type(getattr(DEFAULT_LIMITS, name))(field.value()) for name, field in self.fields.items()}
        disabled = frozenset(kind for kind, switch in self.switches.items() if not switch.isChecked())
        try:
            self.limits = AlarmLimits(**values, disabled=disabled)
        except EcgError as error:
            self.error_label.setText(format_sentence(error))
        else:
            self.error_label.clear()
        self.ok.setEnabled(not self.error_label.text())


def _create_limit_field(name: str, unit: str, accessible_name: str) -> QDoubleSpinBox:
    minimum, maximum = LIMIT_RANGES[name]
    field = set_accessible_name(QDoubleSpinBox(decimals=int(unit == "s"), suffix=f" {unit}"), accessible_name)
    field.setRange(minimum, maximum)
    field.setSingleStep(0.5 if unit == "s" else 1)
    field.setToolTip(f"{minimum:g} to {maximum:g} {unit}")
    return field
