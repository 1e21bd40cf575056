"""A snapshot of a bed's state, for display."""

from dataclasses import dataclass, field
from enum import Enum, auto

from ecgwin.analysis.alarms.limits import DEFAULT_LIMITS, AlarmLimits
from ecgwin.core.array_types import FloatArray
from ecgwin.core.labels import Rhythm
from ecgwin.core.results import Intervals
from ecgwin.devices.source import Notice, StreamInfo
from ecgwin.monitoring.alarm_manager import DisplayedAlarm


class FaultKind(Enum):
    SOURCE = auto()
    ANALYSIS = auto()
    STORAGE_STALLED = auto()
    STORAGE = auto()
    DISK_SPACE = auto()
    AUDIO = auto()
    SLEEP = auto()


@dataclass(frozen=True)
class Fault:
    """Code compares `kind`; `text` is for display."""

    kind: FaultKind
    text: str

    @property
    def is_audible(self) -> bool:
        """Whether it sounds as a medium alarm, because it leaves a patient unmonitored or unrecorded."""
        return self.kind in (FaultKind.SOURCE, FaultKind.ANALYSIS, FaultKind.STORAGE_STALLED)


class ConnectionState(Enum):
    IDLE = auto()
    CONNECTING = auto()
    LIVE = auto()
    RECONNECTING = auto()
    ENDED = auto()
    """A replay reached its end."""
    FAILED = auto()

    @property
    def is_running(self) -> bool:
        return self in (ConnectionState.CONNECTING, ConnectionState.LIVE, ConnectionState.RECONNECTING)


class Occupancy(Enum):
    """Alarms are on only while `MONITORED`."""

    EMPTY = auto()
    STANDBY = auto()
    MONITORED = auto()


@dataclass(frozen=True, eq=False)
class Vitals:
    """A value that cannot currently be measured is None, never its previous value."""

    heart_rate_bpm: float | None = None
    rhythm: Rhythm = Rhythm.UNKNOWN
    quality: float = 0.0
    pvc_per_minute: int | None = None
    intervals_ms: Intervals = field(default_factory=Intervals)
    st_mv: float | None = None


NO_VITALS = Vitals()


@dataclass(frozen=True, eq=False)
class BedStatus:
    occupancy: Occupancy = Occupancy.EMPTY
    connection_state: ConnectionState = ConnectionState.IDLE
    message: str = ""
    """The current connection step, or the cause of its failure."""
    stream_info: StreamInfo | None = None
    measured_hz: float | None = None
    patient_id: int | None = None
    """The patient whose record receives the signal. It may be an unidentified patient."""
    unconfirmed_patient_id: int | None = None
    """The bed's patient before a restart or a change of device, until the user confirms or rejects them."""
    standby_remaining_s: float = 0.0
    limits: AlarmLimits = DEFAULT_LIMITS
    vitals: Vitals = NO_VITALS
    classic_outputs: FloatArray | None = None
    alarms: tuple[DisplayedAlarm, ...] = ()
    faults: tuple[Fault, ...] = ()
    """Failures that impair monitoring. Display them prominently."""
    has_unacknowledged_fault: bool = False
    notices: tuple[Notice, ...] = ()
    recording: bool = False
    recording_id: int | None = None
    """The current recording, or else the last one."""
    recorded_s: float = 0.0
