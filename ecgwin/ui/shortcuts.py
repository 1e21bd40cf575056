"""The shortcut reference, generated from the actions so that it stays current."""

from collections.abc import Iterable, Mapping

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from ecgwin import __version__
from ecgwin.analysis.models.networks import get_model_name
from ecgwin.ui.widgets.basics import create_label, create_row, create_table
from ecgwin.ui.widgets.dialogs import FormDialog


class ShortcutsDialog(FormDialog):
    def __init__(self, sections: Mapping[str, Iterable[QAction]], parent: QWidget) -> None:
        tables = [_create_shortcut_table(title, actions) for title, actions in sections.items()]
        hint = create_label(
            "Each workspace has its own keys. Tab moves between controls, and Space presses one.", "muted"
        )
        about = create_label(f"ECGWin {__version__}, with the rhythm model {get_model_name()}.", "muted")
        super().__init__(parent, "Shortcuts", hint, create_row(*tables), about)
        self.resize(1000, 600)


def _create_shortcut_table(title: str, actions: Iterable[QAction]) -> QTreeWidget:
    table = create_table(title, (title, "Keys"))
    table.header().setStretchLastSection(False)
    table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    table.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
    for cells in dict.fromkeys(_format_shortcut_row(action) for action in actions if action.shortcuts()):
        table.addTopLevelItem(QTreeWidgetItem(list(cells)))
    return table


def _format_shortcut_row(action: QAction) -> tuple[str, str]:
    keys = [key.toString(QKeySequence.SequenceFormat.NativeText) for key in action.shortcuts()]
    return action.text().replace("&", "").rstrip("…"), "  or  ".join(keys[:2])
