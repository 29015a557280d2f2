"""Decoding, preprocessing, segmentation, augmentation and resynthesis of speech.

Every signal in this package is `Samples`: mono float32 of shape (n_samples,) at `SAMPLE_RATE`.
"""

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000  # Hz
Samples = NDArray[np.float32]
