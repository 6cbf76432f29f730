"""Models as ONNX files."""

import os

# Read when onnxruntime is imported. Its telemetry is on by default.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
