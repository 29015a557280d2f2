"""Trained models, their cards, and predictions on new recordings."""
