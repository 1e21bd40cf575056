"""The list of saved models, with activation and rollback."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QTreeWidgetItem

from ecgwin.core.errors import EcgError
from ecgwin.services.model_registry import BUNDLED_NAME, ModelRole, ModelVersion, format_model_name, format_warnings
from ecgwin.ui import theme
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import Card, add_action, create_action_button, create_label, escape_tooltip
from ecgwin.ui.widgets.dialogs import ask_confirmation, show_error
from ecgwin.ui.workspaces.train.tables import add_caption, add_row, create_list

ROLE_TITLES = {ModelRole.READER: "Rhythm model", ModelRole.CLASSIC: "Classic network"}


class VersionsCard(Card):
    version_selected = Signal(object)
    """The selected `ModelVersion`, or None for a bundled model."""

    def __init__(self, context: AppContext) -> None:
        super().__init__("Versions")
        self._context, self._registry = context, context.models
        self._rows: list[tuple[QTreeWidgetItem, ModelRole, ModelVersion | None]] = []
        self.list = create_list("Versions", ["", ""], show_header=False)
        self.list.currentItemChanged.connect(self._on_selection_changed)
        self.error_label = create_label(role="warning", wrap=True)
        self.activate_action = add_action(
            self, "Use this model", "Ctrl+U", self._activate_selected, "Analyze with it from now on"
        )
        self.restore_action = add_action(
            self, "Go back", "Ctrl+B", self._restore_previous, "Switch back to the model used before"
        )
        self.body.addWidget(self.list, 1)
        self.body.addWidget(self.error_label)
        for action in (self.activate_action, self.restore_action):
            button = create_action_button(action)
            button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
            self.body.addWidget(button)
        context.models_changed.connect(self._on_models_changed)
        self.refresh_list()

    def _on_models_changed(self) -> None:
        _, version = self._get_selection()
        successor = self._registry.find_successor(version.name) if version else None
        self.refresh_list(successor.name if successor else None)

    def refresh_list(self, selected_name: str | None = None) -> None:
        """List the versions, keeping the selection unless `selected_name` is given."""
        previous_role, previous = self._get_selection()
        versions = self._registry.list_versions()
        selected_name = selected_name or (
            previous.name if previous else None if self._rows else next((v.name for v in versions), None)
        )
        self._rows = []
        self.list.clear()
        for role, title in ROLE_TITLES.items():
            add_caption(self.list, title)
            active_name = self._registry.get_active_name(role)
            for version in (*(entry for entry in versions if entry.role == role), None):
                item = self._add_version_row(version, active_name)
                self._rows.append((item, role, version))
                if version.name == selected_name if version else (selected_name is None and role == previous_role):
                    self.list.setCurrentItem(item)

    def _add_version_row(self, version: ModelVersion | None, active_name: str) -> QTreeWidgetItem:
        name = version.name if version else BUNDLED_NAME
        warning_mark = " ⚠" if version and version.comparison.doubts else ""
        status = "outdated" if self._registry.is_outdated(name) else f"{version.trained_at:%Y-%m-%d}" if version else ""
        item = add_row(self.list, format_model_name(name) + warning_mark, "✓ in use" if name == active_name else status)
        for column in (0, 1):
            item.setFont(column, theme.get_font(bold=name == active_name))
            if version:
                item.setToolTip(column, escape_tooltip(f"{version.description}\n{version.trained_at:%Y-%m-%d %H:%M}"))
        return item

    def _get_selection(self) -> tuple[ModelRole, ModelVersion | None]:
        current = self.list.currentItem()
        return next(
            ((role, version) for item, role, version in self._rows if item is current), (ModelRole.READER, None)
        )

    def _on_selection_changed(self) -> None:
        role, version = self._get_selection()
        previous = self._registry.get_previous_name(role)
        name, selected_name = version.name if version else BUNDLED_NAME, self._registry.get_selected_name(role)
        is_outdated = self._registry.is_outdated(name)
        self.activate_action.setText("Retrain and use" if is_outdated else "Use this model")
        self.activate_action.setEnabled(name != selected_name and not self._registry.find_successor(name))
        reasons = {
            item: f"⚠ {reason}{' The shipped model is in use.' * (item != name or item == selected_name)}"
            for item in (*map(self._registry.get_selected_name, ModelRole), name)
            if (reason := self._registry.describe_unusable(item))
        }
        self.error_label.setText("\n".join(reasons.values()))
        self.error_label.setVisible(bool(reasons))
        self.restore_action.setEnabled(previous is not None)
        self.restore_action.setText(f"Go back to {format_model_name(previous)}" if previous else "Go back")
        self.version_selected.emit(version)

    def _activate_selected(self) -> None:
        role, version = self._get_selection()
        if version and not self._registry.is_outdated(version.name) and (warnings := self._collect_warnings(version)):
            detail = "\n".join(
                [*(f"• {warning}" for warning in warnings), "", "It would analyze every patient from now on."]
            )
            if not ask_confirmation(self, f"Use {version.name} despite these warnings?", "Use it", detail):
                return
        try:
            self._registry.activate_version(role, version.name if version else BUNDLED_NAME)
        except EcgError as error:
            show_error(self, str(error))
        else:
            self._notify_activation(role)

    def _collect_warnings(self, version: ModelVersion) -> list[str]:
        warnings, active_name = format_warnings(version), self._registry.get_active_name(version.role)
        if version.compared_with != active_name:
            warnings.append(
                f"It was compared with {version.compared_with}, not with {active_name}, which is in use now."
            )
        return warnings

    def _restore_previous(self) -> None:
        role, _ = self._get_selection()
        self._registry.restore_previous(role)
        self._notify_activation(role)

    def _notify_activation(self, role: ModelRole) -> None:
        change = f"{ROLE_TITLES[role]}: {self._registry.get_active_name(role)}"
        self._context.models_changed.emit()
        self._context.store.audit.add_entry("switched model", change)
        self._context.notify(f"{change} is now in use. Stored analyses stay as they are.")
