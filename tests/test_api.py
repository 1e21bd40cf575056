import inspect
import re
from annotationlib import Format
from dataclasses import fields
from operator import attrgetter
from pathlib import Path

import pytest

from ecgwin import api, formats

MANUAL = (Path(__file__).parents[1] / "docs" / "commands.md").read_text("utf-8")
# The public contract, written out so that removing or renaming a name fails a test.
PARAMETERS = {
    "read": "path rate_hz",
    "analyze": "lead live limits",
    "findings": "",
    "mean_hr_bpm": "",
    "Analyzer": "rate_hz calibrated limits",
    "Analyzer.push": "self samples lead_off",
    "Analyzer.finish": "self",
    "Lead": "name rate_hz samples calibrated",
}
ATTRIBUTES = {
    "Recording": "leads lead started_at subject notes warnings",
    "Lead": "name rate_hz samples calibrated between",
    "Reading": "beats episodes alarms gaps unreadable intervals_ms",
    "Beats": "time_s kind rhythm confidence classes",
    "Update": "beats alarms rhythm heart_rate_bpm quality until_s",
    "Episode": "rhythm start_s end_s",
    "Alarm": "kind priority start_s end_s",
    "Intervals": "pr qrs qt qtc",
    "AlarmLimits": "extreme_brady_bpm brady_bpm tachy_bpm extreme_tachy_bpm vt_bpm vt_beats svt_bpm svt_beats "
    "pause_s asystole_s pvc_per_minute",
}
LABELS_BY_CODE = {
    "Beat": "normal lbbb rbbb apc pvc fusion escape paced unknown",
    "Rhythm": "sinus sinus_brady sinus_tachy sinus_arrhythmia afib aflutter svt vt vf paced asystole noise unknown",
}
STRING_VALUES = {
    "AlarmKind": "asystole vf vt extreme_brady extreme_tachy brady tachy pause afib svt pvc_run bigeminy trigeminy "
    "pvc_rate lead_off noise no_data storage",
    "Priority": "high medium technical",
}


def test_api_exports_every_documented_name():
    expected = {name.split(".")[0] for name in [*PARAMETERS, *ATTRIBUTES, *LABELS_BY_CODE, *STRING_VALUES, "EcgError"]}
    assert expected <= set(api.__all__) <= set(vars(api))


@pytest.mark.parametrize("name", PARAMETERS)
def test_callable_keeps_documented_parameters_in_order(name):
    expected = PARAMETERS[name].split()
    actual = inspect.signature(attrgetter(name)(api), annotation_format=Format.STRING).parameters
    assert [parameter for parameter in actual if parameter in expected] == expected


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_class_keeps_documented_attributes(name):
    public_class = getattr(api, name)
    assert set(ATTRIBUTES[name].split()) <= {*dir(public_class), *(field.name for field in fields(public_class))}


@pytest.mark.parametrize("name", LABELS_BY_CODE)
def test_label_keeps_integer_code(name):
    for code, label in enumerate(LABELS_BY_CODE[name].split()):
        member = getattr(api, name)[label.upper()]
        assert (member, member.label) == (code, label)


@pytest.mark.parametrize("name", STRING_VALUES)
def test_string_enum_keeps_values(name):
    expected = STRING_VALUES[name].split()
    assert [getattr(api, name)[value.upper()] for value in expected] == expected


def test_manual_examples_run_without_error(real_ecg, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    formats.write(tmp_path / "holter.edf", api.Recording((real_ecg,)), "edf")
    stored, streamed = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    exec(stored, {})
    assert "'pvc'" in capsys.readouterr().out
    exec(streamed, {})
    assert capsys.readouterr().out.count(" normal ") > 50


def test_manual_documents_every_public_name():
    assert [name for name in api.__all__ if not re.search(rf"`{name}\b", MANUAL)] == []
