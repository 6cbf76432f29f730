"""Making a network fit for ONNX."""
