"""Labeled beat counts per class, and the editor of custom classes."""

import json

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import BEAT_NAMES, format_sentence, get_display_name
from ecgwin.core.labels import PAPER_CLASSES, Beat
from ecgwin.services.model_registry import ModelRole
from ecgwin.storage.store import Store
from ecgwin.training.examples import CONDUCTED
from ecgwin.training.head_trainer import HEAD_CLASSES
from ecgwin.training.paper_labels import MAX_NAME_LENGTH, CustomClass
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import Card, add_action, create_action_button, create_label, escape_tooltip
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.widgets.pickers import RecordingPicker
from ecgwin.ui.workspaces.train.tables import COMPACT_ROW_STYLE, add_caption, add_row, create_list


class ClassesCard(Card):
    changed = Signal()
    """A custom class was added or removed."""

    def __init__(self, context: AppContext) -> None:
        super().__init__("Labeled beats")
        self._context = context
        self._custom_classes = [
            CustomClass(name, None if kind is None else Beat(kind), tuple(ids))
            for name, kind, ids in json.loads(context.settings.custom_classes.get())
        ]
        self._row_names: list[str] = []
        self.list = create_list("Labeled beats in each class", ["Class", "Beats", "Patients"])
        self.list.setStyleSheet(COMPACT_ROW_STYLE)
        self.add_class_action = add_action(
            self, "Add class…", "Ctrl+Shift+N", self._prompt_new_class, "Give the classic network a class of yours"
        )
        self.remove_class_action = add_action(
            self, "Remove", "Del", self._remove_current_class, "Remove the selected class of your own"
        )
        self.header.addWidget(create_action_button(self.add_class_action, "small"))
        self.header.addWidget(create_action_button(self.remove_class_action, "small"))
        self.body.addWidget(self.list)
        self.list.currentItemChanged.connect(self._update_enabled_state)
        self._update_enabled_state()

    def get_custom_classes(self, role: ModelRole) -> tuple[CustomClass, ...]:
        return tuple(self._custom_classes) if role == ModelRole.CLASSIC else ()

    def add_custom_class(self, custom_class: CustomClass) -> None:
        self._save_custom_classes(
            [*(item for item in self._custom_classes if item.name != custom_class.name), custom_class]
        )

    def show_message(self, text: str) -> None:
        self._row_names = []
        self.list.clear()
        add_caption(self.list, text, heading=False)

    def show_counts(self, role: ModelRole, counts: dict[str, tuple[int, int]]) -> None:
        custom_names = [custom_class.name for custom_class in self.get_custom_classes(role)]
        classes = [*custom_names, *PAPER_CLASSES] if role == ModelRole.CLASSIC else list(HEAD_CLASSES[:-1])
        self._row_names = sorted(
            dict.fromkeys([*classes, *counts]), key=lambda name: name not in (*custom_names, *counts)
        )
        self.list.clear()
        for name in self._row_names:
            beats, patients = counts.get(name, (0, 0))
            title = "Normal, rhythm not given" if name == CONDUCTED else get_display_name(name)
            item = add_row(self.list, f"Own: {title}" if name in custom_names else title, f"{beats:,}", str(patients))
            item.setDisabled(not beats and name not in custom_names)
            no_output = "\nIt has no output, and teaches what the classes are not." * (
                name not in (*classes, "sinus_tachy")
            )
            item.setToolTip(0, escape_tooltip(title + no_output))

    def _get_current_name(self) -> str | None:
        index = self.list.currentIndex().row()
        return self._row_names[index] if 0 <= index < len(self._row_names) else None

    def _update_enabled_state(self) -> None:
        self.remove_class_action.setEnabled(any(item.name == self._get_current_name() for item in self._custom_classes))

    def _prompt_new_class(self) -> None:
        dialog = CustomClassDialog(self._context.store, self)
        if dialog.run_modal():
            self.add_custom_class(dialog.get_custom_class())

    def _remove_current_class(self) -> None:
        self._save_custom_classes([item for item in self._custom_classes if item.name != self._get_current_name()])

    def _save_custom_classes(self, custom_classes: list[CustomClass]) -> None:
        self._custom_classes = custom_classes
        rows = [(own_class.name, own_class.kind, own_class.recording_ids) for own_class in custom_classes]
        self._context.settings.custom_classes.set(json.dumps(rows))
        self.changed.emit()


class CustomClassDialog(FormDialog):
    def __init__(self, store: Store, parent: QWidget | None) -> None:
        name = QLineEdit(maxLength=MAX_NAME_LENGTH, placeholderText="For example: pre-excitation")
        kind = QComboBox()
        kind.addItem("Every beat")
        for beat in Beat:
            if beat != Beat.UNKNOWN:
                kind.addItem(f"{BEAT_NAMES[beat]} beats", beat.value)
        form = QFormLayout()
        form.addRow("&Name", name)
        form.addRow("&Beats", kind)
        picker, error_label = (RecordingPicker(store, multi_select=True), create_label(role="danger", wrap=True))
        hint = create_label(
            "Select the recordings that show it, of two patients or more; Ctrl adds to the selection. "
            "With none selected, beats of that type count wherever they are.",
            "muted",
            wrap=True,
        )
        super().__init__(parent, "Add a class of your own", form, hint, picker, error_label, action_text="Add class")
        self.name, self.kind, self.picker, self.error_label = name, kind, picker, error_label
        picker.table.clearSelection()
        self.resize(780, 520)

    def get_custom_class(self) -> CustomClass:
        code = self.kind.currentData()
        return CustomClass.from_user_input(
            self.name.text(), None if code is None else Beat(code), tuple(self.picker.get_selected_ids())
        )

    def accept(self) -> None:
        try:
            self.get_custom_class()
        except EcgError as error:
            self.error_label.setText(format_sentence(error))
        else:
            super().accept()
