"""Neural networks that embed pictures and texts, run by ONNX Runtime."""
