"""The models, one class each: arrays in and arrays out."""

import os
import sys

# Importing OpenVINO reports usage over the network, unless this module cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
