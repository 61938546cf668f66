"""The fixed shapes of the window network."""

GRAPH = "network.onnx"
HOD, HEIGHT = slice(3, 7), 7
"""Where the orientations of depth, and the height, lie among a window's maps."""
INPUT_SIDE = 64
OUTPUT_SIDE = 16
