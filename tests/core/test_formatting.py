import pytest

from ecgwin.core.formatting import ALARM_NAMES, BEAT_NAMES, RHYTHM_NAMES, format_duration, format_elapsed_time
from ecgwin.core.labels import AlarmKind, Beat, Rhythm


def test_display_names_cover_every_beat_rhythm_and_alarm():
    assert (set(BEAT_NAMES), set(RHYTHM_NAMES), set(ALARM_NAMES)) == (set(Beat), set(Rhythm), set(AlarmKind))


@pytest.mark.parametrize(
    ("seconds", "as_clock", "as_length"),
    [(3.24, "0:03", "3.2 s"), (302, "5:02", "5 min 2 s"), (3605, "1:00:05", "1 h"), (100_800, "28:00:00", "1 d 4 h")],
)
def test_elapsed_time_and_duration_use_short_formats(seconds, as_clock, as_length):
    assert (format_elapsed_time(seconds), format_duration(seconds)) == (as_clock, as_length)
