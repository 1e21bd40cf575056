"""Choose files or stored recordings, and open them off the GUI thread."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from ecgwin import formats
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress
from ecgwin.explore.sources import Source, open_file, open_stored_recording
from ecgwin.formats.text.cells import parse_number
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.dialogs import ask_text, show_error
from ecgwin.ui.widgets.pickers import select_recordings

MAX_ERRORS = 5
type LoadCallback = Callable[[list[Source]], object]


class SourceLoader:
    """Calls `on_loaded` with the sources that loaded, and shows an error for the rest."""

    def __init__(
        self,
        context: AppContext,
        parent: QWidget,
        on_loaded: LoadCallback,
        multiple: bool = True,
        every_channel: bool = False,
    ) -> None:
        self._every_channel = every_channel
        self._context, self._parent, self._on_loaded, self._multiple = context, parent, on_loaded, multiple

    def prompt_files(self) -> None:
        name_filter = f"ECG files and maps ({' '.join(formats.OPEN_PATTERNS)});;All files (*)"
        self.open_files(prompt_paths(self._context, self._parent, "Explore files", name_filter, self._multiple))

    def prompt_stored(self) -> None:
        store = self._context.store
        self.open_stored(select_recordings(store, self._parent, "Explore stored recordings", "Open", self._multiple))

    def open_stored(self, ids: Sequence[int]) -> None:
        def run_task(progress: Progress) -> list[Source]:
            sources: list[Source] = []
            for recording_id in ids:
                progress(len(sources) / len(ids))
                sources.append(open_stored_recording(self._context.store, recording_id))
            return sources

        if ids:
            self._context.tasks.start("Opening recordings", run_task, self._emit_sources)

    def open_files(self, paths: Sequence[Path]) -> None:
        # A WFDB record's header and its samples are one recording.
        headers = {path.with_suffix("") for path in paths if path.suffix.lower() == ".hea"}
        retained = [p for p in paths if p.suffix.lower() not in (".dat", ".mat") or p.with_suffix("") not in headers]
        self._load_files(retained, None, [])

    def _load_files(self, paths: Sequence[Path], rate_hz: float | None, sources: list[Source]) -> None:
        errors: list[str] = []
        without_rate: list[Path] = []

        def run_task(progress: Progress) -> None:
            for index, path in enumerate(paths):
                progress(index / len(paths))
                try:
                    sources.append(open_file(path, rate_hz, self._every_channel))
                    errors.extend(f"{path.name}: {warning}" for warning in sources[-1].recording.warnings)
                except formats.RateRequiredError:
                    without_rate.append(path)
                except (EcgError, OSError) as error:
                    errors.append(f"{path.name}: {error}")

        def on_success(_: None) -> None:
            show_load_errors(self._parent, errors)
            if without_rate and (stated_hz := self._ask_rate(without_rate)):
                self._load_files(without_rate, stated_hz, sources)
            else:
                self._emit_sources(sources)

        if paths:
            self._context.tasks.start("Opening files", run_task, on_success)

    def _ask_rate(self, paths: Sequence[Path]) -> float | None:
        prompt = f"No sampling rate is given in {', '.join(path.name for path in paths[:3])}. Samples per second:"
        while (answer := ask_text(self._parent, "Sampling rate", prompt)) is not None:
            if rate_hz := parse_number(answer):
                return rate_hz
        return None

    def _emit_sources(self, sources: list[Source]) -> None:
        head = self._context.models.load_head()
        for source in sources:
            source.head = head
        if sources:
            self._on_loaded(sources)


def show_load_errors(parent: QWidget, errors: Sequence[str]) -> None:
    if errors:
        show_error(parent, "\n".join(errors[:MAX_ERRORS]), "\n".join(errors) if len(errors) > MAX_ERRORS else "")


def prompt_paths(
    context: AppContext, parent: QWidget, title: str, name_filter: str, multiple: bool = False
) -> list[Path]:
    directory = context.settings.explore_directory.get()
    if multiple:
        names = QFileDialog.getOpenFileNames(parent, title, directory, name_filter)[0]
    else:
        names = [QFileDialog.getOpenFileName(parent, title, directory, name_filter)[0]]
    paths = [Path(name) for name in names if name]
    if paths:
        context.settings.explore_directory.set(str(paths[0].parent))
    return paths
