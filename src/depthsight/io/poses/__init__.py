"""Pose files, and which of their poses belongs to which frame."""
