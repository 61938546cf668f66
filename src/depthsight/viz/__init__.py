"""Pictures, plots and the viewer."""
