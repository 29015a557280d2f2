"""Protocols, cross-validation, metrics and significance tests."""
