"""The model type to train, and its hyperparameters."""

import json
from dataclasses import dataclass, replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QGridLayout

from ecgwin.services.model_registry import ModelRole
from ecgwin.training.backprop import MIXED_SETTINGS, SETTING_RANGES, SINGLE_SETTINGS, TrainingSettings
from ecgwin.ui.context import AppContext
from ecgwin.ui.settings import Setting
from ecgwin.ui.widgets.basics import Card, create_button, create_label, escape_tooltip, set_accessible_name


@dataclass(frozen=True)
class Target:
    """A kind of model to train."""

    title: str
    role: ModelRole
    defaults: TrainingSettings
    stored_name: str
    """Its value of `train/target` in `settings.ini`, which must not follow a change of `title`."""
    settings_key: str


TARGETS = (
    Target(
        title="Classifier head",
        role=ModelRole.READER,
        defaults=replace(MIXED_SETTINGS, iterations=2000),
        stored_name="Reader's last stage",
        settings_key="train/settings_0",
    ),
    Target(
        title="Classic network, 200:15:10",
        role=ModelRole.CLASSIC,
        defaults=MIXED_SETTINGS,
        stored_name="Classic network, 200:15:10",
        settings_key="train/settings_1",
    ),
    Target(
        title="Single-class networks, 200:3:1",
        role=ModelRole.CLASSIC,
        defaults=SINGLE_SETTINGS,
        stored_name="Single-class networks, 200:3:1",
        settings_key="train/settings_2",
    ),
)
# Title, decimals, step and tooltip.
NUMERIC_FIELDS = {
    "rate": ("Rate", 3, 0.1, "The paper's ε: the size of each step"),
    "momentum": ("Momentum", 2, 0.1, "The paper's α: how much of the last step goes into the next"),
    "iterations": ("Iterations", 0, 1000, "Each shows the model 128 beats"),
    "hidden": ("Hidden units", 0, 1, "The size of the middle layer"),
    "seed": ("Seed", 0, 1, "The same seed and beats give the same model"),
}


class SettingsCard(Card):
    """Settings are stored separately for each model type."""

    target_changed = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__("Model")
        self._context = context
        self.target = set_accessible_name(QComboBox(), "What to train")
        for target in TARGETS:
            self.target.addItem(target.title, target.stored_name)
        self.target.setCurrentIndex(max(self.target.findData(context.settings.training_target.get()), 0))
        self.target.setToolTip(
            escape_tooltip("The rhythm model gives the labels and alarms; the classic network runs beside it")
        )
        self.spin_boxes: dict[str, QDoubleSpinBox] = {}
        grid = QGridLayout()
        for index, (name, (title, decimals, step, tooltip)) in enumerate(NUMERIC_FIELDS.items()):
            box = self.spin_boxes[name] = set_accessible_name(QDoubleSpinBox(decimals=decimals, singleStep=step), title)
            box.setRange(*SETTING_RANGES[name])
            box.setToolTip(escape_tooltip(tooltip))
            box.setMinimumWidth(76)
            grid.addWidget(create_label(title, "muted"), index // 2, index % 2 * 2)
            grid.addWidget(box, index // 2, index % 2 * 2 + 1)
        self.fresh = QCheckBox("Start from scratch, not from the network in use")
        self.fresh.setToolTip(escape_tooltip("A fresh network knows only the beats selected here"))
        self.plain = QCheckBox("Plain back-propagation, as in the paper")
        self.plain.setToolTip(escape_tooltip("Squared error, a fixed rate, and no variation of the beats"))
        self.header.addWidget(
            create_button("Defaults", self._reset_settings, "small", "Go back to the paper's settings")
        )
        self.body.addWidget(self.target)
        self.body.addLayout(grid)
        self.body.addWidget(self.fresh)
        self.body.addWidget(self.plain)
        self.body.addStretch(1)
        self._load_settings()
        self.target.currentIndexChanged.connect(self._on_target_changed)
        for box in self.spin_boxes.values():
            box.valueChanged.connect(self._save_settings)
        self.plain.toggled.connect(self._save_settings)

    @property
    def role(self) -> ModelRole:
        return TARGETS[self.target.currentIndex()].role

    def get_settings(self) -> TrainingSettings:
        value = {name: box.value() for name, box in self.spin_boxes.items()}
        return TrainingSettings(
            hidden=round(value["hidden"]),
            rate=value["rate"],
            momentum=value["momentum"],
            iterations=round(value["iterations"]),
            seed=round(value["seed"]),
            single=self._defaults.single,
            plain=self.plain.isChecked(),
        )

    @property
    def _defaults(self) -> TrainingSettings:
        return TARGETS[self.target.currentIndex()].defaults

    @property
    def _setting(self) -> Setting[str]:
        return self._context.settings.get_option(TARGETS[self.target.currentIndex()].settings_key, "{}")

    def _on_target_changed(self) -> None:
        self._context.settings.training_target.set(self.target.currentData())
        self._load_settings()
        self.target_changed.emit()

    def _load_settings(self) -> None:
        values = self._defaults.serialize() | json.loads(self._setting.get())
        for name, box in self.spin_boxes.items():
            box.setValue(values[name])
        self.plain.setChecked(values["plain"])
        for widget in (self.spin_boxes["hidden"], self.fresh, self.plain):
            widget.setEnabled(self.role == ModelRole.CLASSIC)

    def _save_settings(self) -> None:
        self._setting.set(json.dumps(self.get_settings().serialize()))

    def _reset_settings(self) -> None:
        self._setting.remove()
        self.fresh.setChecked(False)
        self._load_settings()
