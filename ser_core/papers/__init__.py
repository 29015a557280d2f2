"""Reproduction of the experiments in the boosting paper and the fusion paper.

This is the only package that fits on test data. It does so under the `LEAKY` protocol, to measure
how much data leakage inflates a score.
"""
