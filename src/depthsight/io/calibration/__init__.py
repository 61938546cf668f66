"""Calibration files, and the cameras that they describe."""
