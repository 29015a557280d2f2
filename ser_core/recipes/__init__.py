"""Recipes: a feature set with one pipeline, and the predictor that fitting it produces."""
