"""Finding and measuring the things in a scene."""
