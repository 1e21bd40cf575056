"""Colors and fonts of the light, dark and print themes."""

from dataclasses import dataclass, replace
from functools import cache

from PySide6.QtGui import QColor, QFont

from ecgwin.core.labels import Beat, Priority, Rhythm

TEXT_PX = 13

# Each hue's value on a light background and on a dark background.
_HUES = {
    "blue": ("#1d63d1", "#6aa8ff"),
    "orange": ("#b85400", "#ffa04d"),
    "green": ("#12793f", "#4ade80"),
    "pink": ("#bd2478", "#f783c2"),
    "violet": ("#7042d2", "#b69cff"),
    "teal": ("#08757f", "#3fd4d9"),
    "gold": ("#856a00", "#ecd053"),
    "red": ("#c9252d", "#ff6b6b"),
    "brown": ("#85583a", "#d0a585"),
    "slate": ("#55657a", "#9babc0"),
    "grey": ("#6d7177", "#858b94"),
}
_BEAT_HUES = {
    Beat.NORMAL: "slate",
    Beat.LBBB: "blue",
    Beat.RBBB: "teal",
    Beat.APC: "orange",
    Beat.PVC: "red",
    Beat.FUSION: "pink",
    Beat.ESCAPE: "gold",
    Beat.PACED: "violet",
    Beat.UNKNOWN: "grey",
}
_RHYTHM_HUES = {
    Rhythm.SINUS: "green",
    Rhythm.SINUS_BRADY: "blue",
    Rhythm.SINUS_TACHY: "gold",
    Rhythm.SINUS_ARRHYTHMIA: "teal",
    Rhythm.AFIB: "orange",
    Rhythm.AFLUTTER: "brown",
    Rhythm.SVT: "pink",
    Rhythm.VT: "red",
    Rhythm.VF: "red",
    Rhythm.PACED: "violet",
    Rhythm.ASYSTOLE: "red",
    Rhythm.NOISE: "grey",
    Rhythm.UNKNOWN: "slate",
    Rhythm.WENCKEBACH: "violet",
    Rhythm.AV_BLOCK_2: "violet",
    Rhythm.AV_BLOCK_3: "red",
    Rhythm.JUNCTIONAL: "brown",
    Rhythm.IVR: "pink",
    Rhythm.ECTOPIC_ATRIAL: "orange",
    Rhythm.BIGEMINY: "pink",
    Rhythm.TRIGEMINY: "pink",
    Rhythm.UNDETERMINED: "slate",
}
# Red, yellow and cyan, as IEC 60601-1-8 has them: the same in both themes.
ALARM_FILL_COLORS = {Priority.HIGH: "#d91f26", Priority.MEDIUM: "#ffd21f", Priority.TECHNICAL: "#2bd5ec"}
ALARM_TEXT_COLORS = {Priority.HIGH: "#ffffff", Priority.MEDIUM: "#1a1500", Priority.TECHNICAL: "#00191d"}
_PRIORITY_HUES = {Priority.HIGH: "red", Priority.MEDIUM: "gold", Priority.TECHNICAL: "teal"}


@dataclass(frozen=True)
class Theme:
    """Colors by role, as `#rrggbb`."""

    dark: bool
    window: str
    surface: str
    raised: str
    border: str
    text: str
    muted: str
    faint: str
    accent: str
    accent_soft: str
    on_accent: str
    paper: str
    grid_minor: str
    grid_major: str
    trace: str

    @property
    def good(self) -> str:
        return self._get_hue("green")

    @property
    def warning(self) -> str:
        return self._get_hue("orange")

    @property
    def danger(self) -> str:
        return self._get_hue("red")

    def get_beat_color(self, beat: int) -> str:
        return self._get_hue(_BEAT_HUES[Beat(beat)])

    def get_rhythm_color(self, rhythm: int) -> str:
        return self._get_hue(_RHYTHM_HUES[Rhythm(rhythm)])

    def get_priority_color(self, priority: Priority) -> str:
        """Return the color of an alarm's text and lines. Filled banners use `ALARM_FILL_COLORS`."""
        return self._get_hue(_PRIORITY_HUES[priority])

    def get_series_color(self, index: int) -> str:
        """Return the color of a plot's nth group or curve."""
        return self._get_hue(list(_HUES)[index % len(_HUES)])

    def _get_hue(self, name: str) -> str:
        return _HUES[name][self.dark]


DARK = Theme(
    dark=True,
    window="#0b1016",
    surface="#141b24",
    raised="#1f2935",
    border="#2b3746",
    text="#e7edf4",
    muted="#93a2b5",
    faint="#5a6879",
    accent="#5aa2ff",
    accent_soft="#1b3353",
    on_accent="#06121f",
    paper="#05090d",
    grid_minor="#0d151c",
    grid_major="#1b2a35",
    trace="#4ade80",
)
LIGHT = Theme(
    dark=False,
    window="#eef1f5",
    surface="#ffffff",
    raised="#f1f4f8",
    border="#d2d9e2",
    text="#16202c",
    muted="#586679",
    faint="#9aa5b4",
    accent="#1d63d1",
    accent_soft="#dce9fc",
    on_accent="#ffffff",
    paper="#fffcfb",
    grid_minor="#fbeceb",
    grid_major="#f1c5c3",
    trace="#131a22",
)
PRINT = replace(LIGHT, paper="#ffffff", grid_minor="#f7d9d7", grid_major="#e8a3a0", trace="#000000")

_current = DARK


def get_current() -> Theme:
    return _current


def set_current(theme: Theme) -> None:
    global _current
    _current = theme


@cache
def get_font(px: float = TEXT_PX, bold: bool = False) -> QFont:
    """Return the system font at `px` pixels, with tabular digits so that changing numbers do not shift."""
    font = QFont()
    font.setPixelSize(max(1, round(px)))
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    font.setFeature(QFont.Tag("tnum"), 1)
    return font


def apply_alpha(color: str, alpha: float) -> QColor:
    """Return `color` with opacity `alpha`, from 0 to 1."""
    result = QColor(color)
    result.setAlphaF(alpha)
    return result
