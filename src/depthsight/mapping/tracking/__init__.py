"""Following a camera from frame to frame: `tracker.Tracker` and its parts."""
