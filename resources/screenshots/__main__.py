"""Generate the manual's screenshots: `python -m resources.screenshots [NAME...]`.

Each workspace has a module here whose `prepare_window(window, context)` sets up the state to capture.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtGui import QCursor

from ecgwin.storage.store import Store
from ecgwin.ui.app import create_application
from ecgwin.ui.context import AppContext
from ecgwin.ui.window import DEFAULT_SIZE, MainWindow
from resources.screenshots import explore, monitor, patients, review, train

SCREENSHOTS = {
    "monitor": ("monitor", monitor.prepare_window),
    "unit": ("monitor", monitor.prepare_unit),
    "worklist": ("patients", patients.prepare_worklist),
    "patients": ("patients", patients.prepare_window),
    "review": ("review", review.prepare_window),
    "train": ("train", train.prepare_window),
    "explore": ("explore", explore.prepare_window),
}
"""Each screenshot's workspace, and the function that sets it up."""

POLL_INTERVAL_MS = 400


def save_screenshot(name: str, path: Path, dark: bool) -> None:
    """Capture a workspace in a temporary data directory, so that no real patient can appear."""
    workspace, prepare_window = SCREENSHOTS[name]
    with TemporaryDirectory() as directory:
        os.environ["ECGWIN_HOME"] = directory
        with Store() as store:
            context = AppContext(store)
            context.operator = "Example operator"
            context.set_dark(dark)
            window = MainWindow(context)
            window.resize(DEFAULT_SIZE)
            window.show()
            window.show_workspace(workspace)
            try:
                prepare_window(window, context)
                _wait_for_tasks(context)
                if not window.grab().save(str(path)):
                    raise OSError(f"cannot write {path}")
            finally:
                window.stop_background_work()
                window.close()


def _wait_for_tasks(context: AppContext) -> None:
    loop = QEventLoop()
    timer = QTimer(interval=POLL_INTERVAL_MS)
    timer.timeout.connect(lambda: context.tasks.running or loop.quit())
    timer.start()
    loop.exec()


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate the manual's screenshots.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(SCREENSHOTS)}; all by default")
    parser.add_argument("--light", action="store_true", help="use the light theme")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="the output directory")
    arguments = parser.parse_args()
    create_application()
    QCursor.setPos(0, 0)
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or SCREENSHOTS:
        path = arguments.out / f"{name}.png"
        save_screenshot(name, path, dark=not arguments.light)
        print(path)


if __name__ == "__main__":
    main()
