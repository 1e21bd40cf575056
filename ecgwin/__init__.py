"""ECGWin: monitor, review and label ECGs. Not a certified medical device. Programs use `ecgwin.api`."""

import os

__version__ = "0.2.0"

# onnxruntime reads this on its first import; `disable_telemetry_events()` runs after it stored a device id.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
