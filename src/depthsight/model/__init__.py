"""Loading and running models: cards, weights, the token model and its engines."""
