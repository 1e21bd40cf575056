"""A patient's alarm limits."""

from dataclasses import dataclass

from ecgwin.analysis.criteria import ASYSTOLE_S, PAUSE_S
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import AlarmKind, Priority

LIMIT_RANGES = {
    "extreme_brady_bpm": (20, 100),
    "brady_bpm": (25, 120),
    "tachy_bpm": (60, 250),
    "extreme_tachy_bpm": (80, 280),
    "vt_bpm": (80, 200),
    "vt_beats": (3, 20),
    "svt_bpm": (100, 250),
    "svt_beats": (3, 50),
    "pause_s": (1.5, 5),
    "asystole_s": (2.5, 8),
    "pvc_per_minute": (1, 99),
}
"""The valid range of each limit, so that a typing error cannot disable an alarm."""


@dataclass(frozen=True)
class AlarmLimits:
    """A patient's alarm limits.

    Parameters
    ----------
    extreme_brady_bpm, brady_bpm : int
        Heart rates below which the bradycardia alarms start.
    tachy_bpm, extreme_tachy_bpm : int
        Heart rates above which the tachycardia alarms start.
    vt_bpm, vt_beats : int
        The VT alarm needs `vt_beats` consecutive ventricular beats faster than `vt_bpm`.
    svt_bpm, svt_beats : int
        The SVT alarm needs `svt_beats` consecutive supraventricular ectopic beats faster than `svt_bpm`.
    pause_s, asystole_s : float
        Seconds without a beat that start the pause and asystole alarms.
    pvc_per_minute : int
        PVC count per minute above which the PVC rate alarm starts.
    disabled : frozenset of AlarmKind
        Medium-priority alarms that are turned off.

    Raises
    ------
    EcgError
        If a limit is outside its valid range, the four rate limits are not in ascending order, or
        `disabled` holds an alarm that is not of medium priority.
    """

    extreme_brady_bpm: int = 40
    brady_bpm: int = 50
    tachy_bpm: int = 120
    extreme_tachy_bpm: int = 140
    vt_bpm: int = 100
    vt_beats: int = 5
    svt_bpm: int = 150
    svt_beats: int = 5
    pause_s: float = PAUSE_S
    asystole_s: float = ASYSTOLE_S
    pvc_per_minute: int = 10
    disabled: frozenset[AlarmKind] = frozenset()

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in LIMIT_RANGES.items():
            if not minimum <= getattr(self, name) <= maximum:
                raise EcgError(f"{name} is {getattr(self, name)}, outside {minimum} to {maximum}")
        if not self.extreme_brady_bpm <= self.brady_bpm < self.tachy_bpm <= self.extreme_tachy_bpm:
            raise EcgError("rate limits must rise from extreme bradycardia to extreme tachycardia")
        for kind in self.disabled:
            if kind not in AlarmKind or AlarmKind(kind).priority != Priority.MEDIUM:
                raise EcgError(f"disabled holds {str(kind)!r}, but only medium-priority alarms can be disabled")


DEFAULT_LIMITS = AlarmLimits()
