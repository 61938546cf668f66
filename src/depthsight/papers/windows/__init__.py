"""The covering-window method of Schulz, Höft and Behnke (2015)."""
