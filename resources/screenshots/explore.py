"""The manifold of simulated pacing sites, with one wall's beats highlighted."""

from PySide6.QtCore import QCoreApplication, QEventLoop

from ecgwin.ui.context import AppContext
from ecgwin.ui.window import MainWindow


def prepare_window(window: MainWindow, context: AppContext) -> None:
    panel = window.get_workspace("explore").show_panel(2)
    panel.options.average.setCurrentText("By recording")
    panel.simulate_pacing()
    while context.tasks.running:
        QCoreApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    panel.highlight_combo.setCurrentText("Anterior")
