"""Recipes, training data, the one loop, and saving."""
