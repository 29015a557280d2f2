"""Synthetic signals, corpora and feature tables with known ground truth."""

import io
import itertools

import numpy as np
import pandas as pd
import soundfile
from scipy import signal

from ser_core.audio import SAMPLE_RATE
from ser_core.features.catalog import Descriptor, get_feature_set
from ser_core.features.table import DescriptorTable, compute_fingerprint

FORMANTS = (600, 1400, 2600, 3500, 4400)  # Hz
_OVERSAMPLING_FACTOR = 16  # gives glottal pulses sub-sample timing
# F0 factor, syllables per second and vibrato depth in semitones.
_PROSODY_BY_EMOTION = {"angry": (1.7, 6, 4), "neutral": (1.2, 4.5, 2), "sad": (1.0, 3, 0.5)}


def synthesize_voice(
    pitch=120.0,
    *,
    seconds=1.5,
    jitter=0.0,
    shimmer=0.0,
    syllables=0.0,
    vibrato=0.0,
    noise=0.0,
    seed=0,
):
    """Synthesize a vowel with a source-filter model: a pulse train through `FORMANTS`.

    `pitch` is F0 in Hz. `jitter` and `shimmer` are the mean relative differences between
    consecutive periods and amplitudes. `syllables` is the amplitude modulation rate in Hz,
    `vibrato` the depth of a 1 Hz F0 modulation in semitones, and `noise` the RMS of added white
    noise relative to the vowel.
    """
    rng = np.random.default_rng(seed)
    oversampled_rate = _OVERSAMPLING_FACTOR * SAMPLE_RATE
    pulses = np.zeros(int(seconds * oversampled_rate))
    time = 0.002
    while time < seconds:
        # Scaled so that the mean absolute difference of two draws is 1.
        amplitude_deviation, period_deviation = rng.normal(size=2) * np.sqrt(np.pi) / 2
        pulses[int(time * oversampled_rate)] = 1 + shimmer * amplitude_deviation
        f0 = pitch * 2 ** (vibrato / 12 * np.sin(2 * np.pi * time))
        time += (1 + jitter * period_deviation) / f0
    samples = signal.lfilter([1], [1, -0.95], signal.resample_poly(pulses, 1, _OVERSAMPLING_FACTOR))
    for frequency in FORMANTS:
        bandwidth = 90 + frequency / 25
        radius = np.exp(-np.pi * bandwidth / SAMPLE_RATE)
        denominator = [1, -2 * radius * np.cos(2 * np.pi * frequency / SAMPLE_RATE), radius**2]
        samples = signal.lfilter([1], denominator, samples)
    samples -= samples.mean()
    samples = samples / samples.std() + noise * rng.normal(size=len(samples))
    if syllables:
        samples *= 0.1 + np.sin(np.pi * syllables * np.arange(len(samples)) / SAMPLE_RATE) ** 2
    return (0.5 * samples / np.abs(samples).max()).astype(np.float32)


def encode_sound_file(samples, rate=SAMPLE_RATE, format="WAV", subtype=None):
    """Encode `samples` with libsndfile, which is independent of the decoder under test."""
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format)
    return file.getvalue()


def measure_paper90(samples):
    """Return the paper90 descriptors of `samples` by name."""
    return measure_features(samples, "paper90")


def measure_features(samples, feature_set_name):
    """Return the descriptors of `samples` in the set `feature_set_name`, by name."""
    feature_set = get_feature_set(feature_set_name)
    names = [descriptor.name for descriptor in feature_set.descriptors]
    return dict(zip(names, feature_set.measure(samples), strict=True))


def write_corpus(directory, speakers=("03", "04", "10", "11"), takes=4, seed=0):
    """Write `takes` WAV files per speaker and emotion, and labels.csv, and return `directory`."""
    rows = []
    for speaker_index, speaker in enumerate(speakers):
        for emotion, (f0_factor, syllable_rate, vibrato) in _PROSODY_BY_EMOTION.items():
            (directory / emotion).mkdir(parents=True, exist_ok=True)
            for take in range(takes):
                samples = synthesize_voice(
                    (110 + 6 * speaker_index + 2 * take) * f0_factor,
                    seconds=1 + take / 10,
                    syllables=syllable_rate,
                    vibrato=vibrato,
                    jitter=0.01,
                    noise=0.05,
                    seed=seed + len(rows),
                )
                file = f"{emotion}/{speaker}_{take}.wav"
                (directory / file).write_bytes(encode_sound_file(samples))
                rows.append((file, emotion, speaker))
    labels = pd.DataFrame(rows, columns=["file", "emotion", "speaker"])
    labels.to_csv(directory / "labels.csv", index=False)
    return directory


def make_table(
    *, speakers=6, takes=6, columns=30, emotions=("angry", "happy", "sad"), signal=1.5, seed=0
):
    """Return a table of standard normal values; emotion i adds `signal` to column i."""
    rows = [
        (f"{speaker}_{emotion}_{take}", emotion, f"s{speaker}", ("female", "male")[speaker % 2])
        for speaker, emotion, take in itertools.product(range(speakers), emotions, range(takes))
    ]
    clips = pd.DataFrame(rows, columns=["file", "emotion", "speaker", "sex"])
    values = np.random.default_rng(seed).normal(size=(len(rows), columns)).astype(np.float32)
    values[np.arange(len(rows)), clips["emotion"].map(emotions.index) % columns] += signal
    descriptors = [
        Descriptor(f"d{index}", "", f"family {index % 5}", f"descriptor {index}")
        for index in range(columns)
    ]
    clips["recording_id"] = ""
    clips["fingerprint"] = [compute_fingerprint(row) for row in values]
    return DescriptorTable("made up", "", "table", 0, descriptors, clips, values)
