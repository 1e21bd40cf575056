"""Loading of the ONNX networks and of model files."""
