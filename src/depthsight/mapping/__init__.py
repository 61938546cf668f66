"""Many frames: the tracker and the map, the only parts that hold state."""
