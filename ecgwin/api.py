"""The public API. All other names in the package can change.

Examples
--------
>>> from ecgwin.api import analyze, read
>>> result = analyze(read("100.hea").lead())
>>> result.beats.time_s, result.beats.classes()
"""

from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.analysis.offline import analyze, analyze_recording
from ecgwin.analysis.streaming import Analyzer, Update
from ecgwin.analysis.summary import findings, mean_hr_bpm
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import AlarmKind, Beat, Priority, Rhythm
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Alarm, Beats, Episode, Intervals, Reading
from ecgwin.formats import read, read_all

__all__ = [
    "Alarm",
    "AlarmKind",
    "AlarmLimits",
    "Analyzer",
    "Beat",
    "Beats",
    "EcgError",
    "Episode",
    "Intervals",
    "Lead",
    "Priority",
    "Reading",
    "Recording",
    "Rhythm",
    "Update",
    "analyze",
    "analyze_recording",
    "findings",
    "mean_hr_bpm",
    "read",
    "read_all",
]
