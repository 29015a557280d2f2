"""Acoustic feature extraction.

A low-level descriptor (LLD) has one value per frame, and its sequence of values is a contour. A
functional reduces a contour to one value per clip. A feature set is an ordered list of such
clip-level descriptors. Each name in `SET_NAMES` is a module that defines `FEATURE_SET`.
"""

SET_NAMES = ("paper90", "fusion", "voice", "neural", "clinical")
