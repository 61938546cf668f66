"""Naming objects: the gallery."""
