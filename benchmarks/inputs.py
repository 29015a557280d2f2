"""Clips and descriptors that several benchmarks use."""

from functools import cache
from pathlib import Path
from typing import Any

import ser_core as ser
from ser_core.audio import Samples
from ser_core.audio.decoding import decode_audio


def load_clips(corpus_directory: Path, step: int = 1) -> list[Samples]:
    """Decode every `step`-th clip of the corpus in `corpus_directory`."""
    corpus = ser.load_corpus(corpus_directory)
    return [decode_audio(corpus.get_path(file)) for file in corpus.clips["file"][::step]]


@cache
def get_opensmile_extractor(feature_set: str) -> Any:
    """Return openSMILE's extractor of the functionals of `feature_set`, such as "eGeMAPSv02"."""
    import opensmile

    return opensmile.Smile(opensmile.FeatureSet[feature_set], opensmile.FeatureLevel.Functionals)
