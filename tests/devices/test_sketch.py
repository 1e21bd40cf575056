import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.skipif(not shutil.which("avr-g++"), reason="needs gcc-avr, avr-libc and arduino-core-avr")
def test_sketch_compiles_without_warnings_and_has_timer_interrupt(tmp_path):
    subprocess.run(["sh", Path(__file__).parents[2] / "resources/arduino/build.sh", tmp_path], check=True)
    symbols = subprocess.run(["avr-nm", tmp_path / "sketch.elf"], capture_output=True, text=True, check=True)
    assert " T __vector_11\n" in symbols.stdout
    assert (tmp_path / "ecgwin_ad8232.hex").read_text().strip().endswith(":00000001FF")
