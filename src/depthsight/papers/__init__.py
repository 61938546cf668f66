"""The two published methods, each with its network, training and scoring."""
