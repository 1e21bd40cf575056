"""The named groups of recordings that a panel compares."""

from itertools import count

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QAbstractItemView, QComboBox, QTreeWidget, QTreeWidgetItem

from ecgwin.explore.sources import GroupedSources, Source, make_names_unique
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import Card, add_action, create_action_button, create_label, create_row, escape_tooltip
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.workspaces.explore.controls import set_description
from ecgwin.ui.workspaces.explore.source_loader import SourceLoader

WIDTH = 244
MAX_EXPANDED_ROWS = 6
_ROWS_ROLE = Qt.ItemDataRole.UserRole


class SourceList(Card):
    changed = Signal()
    source_selected = Signal(object)
    """The selected `Source`."""

    def __init__(self, context: AppContext, every_channel: bool = False) -> None:
        super().__init__("Groups")
        self.members: list[tuple[str, Source]] = []
        self.loader = SourceLoader(context, self, self._assign_group, every_channel=every_channel)
        self.tree = QTreeWidget()
        self.tree.setHeaderHidden(True)
        self.tree.setUniformRowHeights(True)
        self.tree.setIndentation(12)
        self.tree.setAccessibleName("Groups")
        self.tree.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.add_files = add_action(self, "Files…", "Ctrl+O", self.loader.prompt_files, "Add files to a group", "add")
        self.add_stored = add_action(
            self, "Stored…", "Ctrl+Shift+O", self.loader.prompt_stored, "Add stored recordings to a group", "add"
        )
        self._edit_actions = [
            add_action(
                self, "Rename or regroup", "F2", self._move_selected, "Rename a group, or move recordings", "edit"
            ),
            add_action(
                self, "Remove from the list", "Del", self._remove_selected, "Remove from this list only", "delete"
            ),
        ]
        for action in self._edit_actions:
            action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
            self.header.addWidget(create_action_button(action, "flat", icon_only=True))
        self.body.addLayout(
            create_row(create_action_button(self.add_files), create_action_button(self.add_stored), None)
        )
        self.body.addWidget(self.tree, 1)
        self.setFixedWidth(WIDTH)
        self.tree.itemSelectionChanged.connect(self._on_selection_changed)
        self._on_selection_changed()

    def add_members(self, members: GroupedSources) -> None:
        """Add recordings to groups. One that is already listed moves, rather than being counted twice."""
        origins = {source.origin for _, source in members}
        self.set_members([*(member for member in self.members if member[1].origin not in origins), *members])

    def get_ordered_sources(self) -> list[Source]:
        groups = dict.fromkeys(name for name, _ in self.members)
        return [source for group in groups for name, source in self.members if name == group]

    def _assign_group(self, sources: list[Source]) -> None:
        labels = {source.label for source in sources}
        if len(labels) > 1 and all(labels):
            self.add_members([(source.label, source) for source in sources])
            return
        existing = {name for name, _ in self.members}
        suggestion = sources[0].label or next(name for n in count(1) if (name := f"Group {n}") not in existing)
        if name := self._ask_group(len(sources), suggestion):
            self.add_members([(name, source) for source in sources])

    def _ask_group(self, recordings: int, suggestion: str) -> str:
        names = set_description(QComboBox(editable=True), "The group's name")
        names.addItems(list(dict.fromkeys(name for name, _ in self.members)))
        names.setEditText(suggestion)
        names.setMinimumWidth(340)
        subject = "this recording" if recordings == 1 else f"these {recordings:,} recordings"
        hint = create_label(f"Name a new group for {subject}, or choose one.", "muted")
        dialog = FormDialog(self, "Which group?", hint, names, action_text="OK")
        names.setFocus()
        return (" ".join(names.currentText().split()) or suggestion) if dialog.run_modal() else ""

    def _get_selected_rows(self) -> set[int]:
        return {row for item in self.tree.selectedItems() for row in item.data(0, _ROWS_ROLE)}

    def _move_selected(self) -> None:
        rows = self._get_selected_rows()
        if name := self._ask_group(len(rows), self.members[min(rows)][0]):
            self.set_members([(name if row in rows else old, item) for row, (old, item) in enumerate(self.members)])

    def _remove_selected(self) -> None:
        rows = self._get_selected_rows()
        self.set_members([member for row, member in enumerate(self.members) if row not in rows])

    def set_members(self, members: list[tuple[str, Source]]) -> None:
        self.tree.clear()
        self.members = members
        make_names_unique([source for _, source in members])
        for group in dict.fromkeys(name for name, _ in members):
            rows = [row for row, (name, _) in enumerate(members) if name == group]
            parent = _create_item(f"{group} ({len(rows)})", rows)
            parent.addChildren([_create_item(members[row][1].name, [row], members[row][1].pseudonym) for row in rows])
            self.tree.addTopLevelItem(parent)
            parent.setExpanded(len(rows) <= MAX_EXPANDED_ROWS)
        self.changed.emit()

    def _on_selection_changed(self) -> None:
        rows = self._get_selected_rows()
        for action in self._edit_actions:
            action.setEnabled(bool(rows))
        if len(rows) == 1:
            self.source_selected.emit(self.members[rows.pop()][1])


def _create_item(text: str, rows: list[int], pseudonym: str = "") -> QTreeWidgetItem:
    item = QTreeWidgetItem([text])
    item.setToolTip(0, escape_tooltip(f"{text}\nPseudonym: {pseudonym}" if pseudonym else text))
    item.setData(0, _ROWS_ROLE, rows)
    return item
