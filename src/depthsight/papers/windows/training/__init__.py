"""Training the `paper*` models, and scoring them beside the published table."""
