"""Runs a model over many frames and writes the results."""
