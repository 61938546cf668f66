"""Colour and depth pictures, from stored values to RGB and metres."""
