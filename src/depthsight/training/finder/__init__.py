"""Training the object finder, on rendered scenes and on NYUv2's regions."""
