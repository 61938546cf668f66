"""Training `fast` and `best` from the hub's backbones."""
