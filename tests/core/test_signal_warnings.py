import pytest

from ecgwin.core.signal_warnings import SignalWarning, is_signal_warning


@pytest.mark.parametrize("value", [0, 3, 1234.5, 2e7])
@pytest.mark.parametrize("template", SignalWarning)
def test_formatted_template_is_recognized(template, value):
    assert is_signal_warning(template.format(value, value))


@pytest.mark.parametrize("count", ["Example", "{Example}", "3 Example"])
def test_text_in_numeric_field_is_rejected(count):
    assert not is_signal_warning(SignalWarning.LOST_SAMPLES.format(count, 1))
