"""The list of saved studies."""

from collections.abc import Mapping

from PySide6.QtWidgets import QDialogButtonBox, QHeaderView, QTreeWidgetItem, QWidget

from ecgwin.storage.explore_studies import ExploreStudyInfo, ExploreStudyRepository
from ecgwin.ui.widgets.basics import create_button, create_label, create_table
from ecgwin.ui.widgets.dialogs import FormDialog, ask_confirmation


class StudyDialog(FormDialog):
    def __init__(self, parent: QWidget, repository: ExploreStudyRepository, panel_titles: Mapping[str, str]) -> None:
        table = create_table("Saved studies", ("Study", "Panel", "Recordings", "Saved"))
        hint = create_label("Each panel's latest result is saved automatically.", "muted")
        super().__init__(parent, "Open a study", table, hint, action_text="Open")
        self.table, self._repository, self._panel_titles = table, repository, panel_titles
        table.header().setStretchLastSection(False)
        table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.itemDoubleClicked.connect(self.accept)
        self.delete_button = create_button("Delete…", self._delete_selected)
        self.buttons.addButton(self.delete_button, QDialogButtonBox.ButtonRole.ResetRole)
        self._list_studies()
        self.resize(720, 420)
        table.setFocus()

    def get_selected(self) -> ExploreStudyInfo:
        return self._studies[self.table.currentIndex().row()]

    def _list_studies(self) -> None:
        self._studies = self._repository.list_studies()
        self.table.clear()
        for info in self._studies:
            cells = [self._panel_titles[info.panel], f"{info.member_count:,}", f"{info.saved_at:%Y-%m-%d %H:%M}"]
            QTreeWidgetItem(self.table, [info.name or "Autosave", *cells])
        self.table.setCurrentIndex(self.table.model().index(0, 0))
        for button in (self.ok, self.delete_button):
            button.setEnabled(bool(self._studies))

    def _delete_selected(self) -> None:
        info = self.get_selected()
        question = f"Delete the study {info.name or 'Autosave'}?"
        if ask_confirmation(self, question, "Delete", "Its recordings and files are kept."):
            self._repository.delete_study(info.panel, info.name)
            self._list_studies()
