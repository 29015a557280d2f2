"""Thread-safe, deterministic access to Praat through Parselmouth."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import parselmouth

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.errors import AudioError

# Praat's default F0 search range.
FLOOR_HZ = 75
CEILING_HZ = 600
_praat_lock = threading.Lock()


@contextmanager
def open_praat_sound(samples: Samples) -> Iterator[parselmouth.Sound]:
    """Lock Praat's global state, seed its random generator and yield a Sound.

    Parameters
    ----------
    samples
        Shape (n_samples,), at `SAMPLE_RATE`.

    Raises
    ------
    AudioError
        If Praat reports an error inside the block.
    """
    with _praat_lock:
        parselmouth.praat.run("random_initializeWithSeedUnsafelyButPredictably (0)")
        try:
            yield parselmouth.Sound(samples.astype(float), SAMPLE_RATE)
        except parselmouth.PraatError as error:
            message = str(error).splitlines()[0]
            raise AudioError(f"Praat could not analyse this clip: {message}") from None
