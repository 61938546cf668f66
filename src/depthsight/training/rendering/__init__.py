"""Rendered colour-and-depth frames with exact answers, to train on. The world has z up."""
