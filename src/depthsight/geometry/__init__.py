"""Points, normals, the floor and registration, on NumPy and OpenCV alone."""
