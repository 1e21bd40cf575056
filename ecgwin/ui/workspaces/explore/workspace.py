"""The Explore workspace: three panels, each created when it is first shown, and their saved studies."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QTabWidget, QWidget

from ecgwin.core.progress import Progress
from ecgwin.explore.sources import Source
from ecgwin.explore.studies import build_study_members, open_study_members
from ecgwin.storage.explore_studies import ExploreStudy
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import GAP, add_action, create_action_button, create_column, create_row
from ecgwin.ui.widgets.dialogs import ask_confirmation, ask_text
from ecgwin.ui.workspaces.explore.beats_panel import BeatsPanel
from ecgwin.ui.workspaces.explore.groups_panel import GroupsPanel
from ecgwin.ui.workspaces.explore.manifold_panel import ManifoldPanel
from ecgwin.ui.workspaces.explore.panel import Panel
from ecgwin.ui.workspaces.explore.source_loader import show_load_errors
from ecgwin.ui.workspaces.explore.study_dialog import StudyDialog

PANEL_TITLES = {"groups": "PCA of ST-T segments", "beats": "PCA of beats", "manifold": "Manifold"}
"""By the key that saved studies store."""
_PANEL_TYPES: tuple[Callable[[AppContext], Panel[Any]], ...] = (GroupsPanel, BeatsPanel, ManifoldPanel)
_PANEL_KEYS = tuple(PANEL_TITLES)


class ExploreWorkspace(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self.context = context
        self._panels: dict[int, Panel[Any]] = {}
        self._study_names: dict[int, str] = {}
        self._save_queue = TaskQueue(context.tasks, self, coalesce=False)
        context.closing.connect(self._save_queue.flush)
        self.tabs, study_buttons = QTabWidget(), QWidget()
        actions = (
            add_action(self, "Open study…", "Ctrl+J", self._prompt_open, "Reopen saved groups and options"),
            add_action(self, "Save study…", "Ctrl+S", self._prompt_save, "Save this panel's groups and options"),
        )
        study_buttons.setLayout(create_row(*(create_action_button(action, "flat") for action in actions), spacing=4))
        self.tabs.setCornerWidget(study_buttons)
        self.setLayout(create_column(self.tabs, margin=GAP))
        for index, name in enumerate(PANEL_TITLES.values()):
            self.tabs.addTab(QWidget(), name)
            action = add_action(self, name, f"Alt+{index + 1}", partial(self.tabs.setCurrentIndex, index))
            self.tabs.setTabToolTip(index, action.toolTip())
        self.tabs.setCurrentIndex(context.settings.explore_tab.get())
        self.tabs.currentChanged.connect(self._activate_tab)
        self._activate_tab(self.tabs.currentIndex())

    def show_panel(self, index: int) -> Panel[Any]:
        self.tabs.setCurrentIndex(index)
        return self._panels[index]

    def save_study(self, index: int, name: str = "") -> None:
        """Save a panel's study. Without a `name`, replace its autosaved study."""
        members, options = list(self._panels[index].get_members()), self._panels[index].get_options()

        def run_task(progress: Progress) -> None:
            study = ExploreStudy(options, build_study_members(members, progress))
            self.context.store.explore_studies.save_study(_PANEL_KEYS[index], name, study)

        def on_success(_: None) -> None:
            if name:
                self._study_names[index] = name
                self.context.notify(f"Saved the study {name}")

        def on_autosave_error(error: Exception) -> None:
            self.context.notify(f"The study was not autosaved: {error}")

        self._save_queue.run(run_task, on_success, name and "Saving the study", None if name else on_autosave_error)

    def open_study(self, panel_key: str, name: str) -> None:
        index, store = _PANEL_KEYS.index(panel_key), self.context.store
        panel, head = self.show_panel(index), self.context.models.load_head()

        def run_task(progress: Progress) -> tuple[ExploreStudy, list[tuple[str, Source]], list[str]]:
            study = store.explore_studies.load_study(panel_key, name)
            return study, *open_study_members(store, study.members, isinstance(panel, ManifoldPanel), progress)

        def on_success(result: tuple[ExploreStudy, list[tuple[str, Source]], list[str]]) -> None:
            study, members, errors = result
            show_load_errors(self, errors)
            for _, source in members:
                source.head = head
            if members:
                self._study_names[index] = name
                panel.set_members([])
                panel.set_options(study.options)
                panel.set_members(members)

        self.context.tasks.start("Opening the study", run_task, on_success)

    def _activate_tab(self, index: int) -> None:
        self.context.settings.explore_tab.set(index)
        page = self.tabs.widget(index)
        if page and index not in self._panels:
            panel = self._panels[index] = _PANEL_TYPES[index](self.context)
            panel.study_changed.connect(partial(self.save_study, index))
            page.setContentsMargins(0, GAP, 0, 0)
            page.setLayout(create_column(panel))

    def _prompt_open(self) -> None:
        dialog = StudyDialog(self, self.context.store.explore_studies, PANEL_TITLES)
        if dialog.run_modal():
            self.open_study(dialog.get_selected().panel, dialog.get_selected().name)

    def _prompt_save(self) -> None:
        index = self.tabs.currentIndex()
        if not self._panels[index].get_members():
            self.context.notify("Add a recording to this panel before saving its study")
            return
        name = (ask_text(self, "Save the study", "Name", self._study_names.get(index, "")) or "").strip()
        saved = {(info.panel, info.name) for info in self.context.store.explore_studies.list_studies()}
        if name and (
            (_PANEL_KEYS[index], name) not in saved or ask_confirmation(self, f"Replace the study {name}?", "Replace")
        ):
            self.save_study(index, name)
