"""Typed access to `settings.ini`. Its keys are stored data and must not change."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from PySide6.QtCore import QSettings

from ecgwin.storage.database import StorageError
from ecgwin.storage.segment_limits import SegmentLimitRepository

_SEGMENT_LIMITS_PREFIX = "explore/limits/"
_HOME = str(Path.home())


@dataclass(frozen=True)
class Setting[Value: (str, int, float, bool)]:
    """One key of the file. Values are converted to the type of `default`."""

    file: QSettings
    key: str
    default: Value

    def get(self, default: Value | None = None) -> Value:
        """Return the stored value. `default` overrides the declared one where the caller computes it."""
        fallback = self.default if default is None else default
        return cast(Value, self.file.value(self.key, fallback, type(self.default)))

    def set(self, value: Value) -> None:
        self.file.setValue(self.key, value)

    def remove(self) -> None:
        self.file.remove(self.key)


class Settings:
    """The preferences of one data directory. They are neither encrypted nor backed up, so they hold no patient data."""

    def __init__(self, directory: Path) -> None:
        self.file = file = QSettings(str(directory / "settings.ini"), QSettings.Format.IniFormat)
        self.operator = Setting(file, "operator", "")
        self.px_per_mm = Setting(file, "screen/px_per_mm", 0.0)
        self.dark_theme = Setting(file, "window/dark", True)
        self.window_geometry = Setting(file, "window/geometry", "")
        self.monitor_source = Setting(file, "monitor/source", "")
        self.monitor_device = Setting(file, "monitor/device", "")
        self.alarm_volume = Setting(file, "monitor/volume", 1.0)
        self.qrs_beep = Setting(file, "monitor/beep", False)
        self.trend_span_s = Setting(file, "monitor/trend_s", 0)
        self.import_directory = Setting(file, "patients/import_folder", _HOME)
        self.export_format = Setting(file, "patients/format", "")
        self.export_anonymous = Setting(file, "patients/anonymous", False)
        self.last_backup_time = Setting(file, "patients/backed_up", "")
        self.report_directory = Setting(file, "report/folder", _HOME)
        self.letter_paper = Setting(file, "report/letter", False)
        self.letterhead = Setting(file, "report/letterhead", "")
        self.review_pane = Setting(file, "review/pane", "")
        self.review_splitter = Setting(file, "review/split", "")
        self.training_target = Setting(file, "train/target", "")
        self.custom_classes = Setting(file, "train/own_classes", "[]")
        self.training_check_states = Setting(file, "train/ticks", "{}")
        self.training_directories = Setting(file, "train/folders", "[]")
        self.explore_tab = Setting(file, "explore/tab", 0)
        self.explore_leads = Setting(file, "explore/leads", "")
        self.coordinate_count = Setting(file, "explore/coordinates", 3)
        self.component_count = Setting(file, "explore/components", 0)
        self.explore_directory = Setting(file, "explore/folder", "")
        self.explore_export_directory = Setting(file, "explore/export_folder", "")

    def get_option[Value: (str, int, float, bool)](self, key: str, default: Value) -> Setting[Value]:
        """Return a setting whose key is built at run time, such as one per workspace or per combo box."""
        return Setting(self.file, key, default)

    def get_save_directory(self, suffix: str) -> Setting[str]:
        """Return the setting of the directory in which a file with `suffix` was last saved."""
        return Setting(self.file, f"patients/folder{suffix}", _HOME)

    def migrate_segment_limits(self, repository: SegmentLimitRepository) -> None:
        """Move the ST-T limits that 0.1.0 stored here into `repository`. A key that fails stays in the file."""
        for key in self.file.allKeys():
            if key.startswith(_SEGMENT_LIMITS_PREFIX):
                with suppress(ValueError, StorageError):
                    j_s, t_end_s = map(float, str(self.file.value(key)).split())
                    repository.save_limits(key.removeprefix(_SEGMENT_LIMITS_PREFIX), j_s, t_end_s)
                    self.file.remove(key)
        self.file.sync()
