"""Names, units and meanings of the clinical measures, and what the literature expects of them.

References
----------
Juslin and Laukka (2003), Communication of emotions in vocal expression and music performance.
Psychological Bulletin 129(5), table 7.

Banse and Scherer (1996), Acoustic profiles in vocal emotion expression. Journal of Personality and
Social Psychology 70(3).
"""

from ser_core.features.catalog import Descriptor

_ROWS_BY_FAMILY = {
    "pitch level": [
        ("pitch_level", "Hz", "pitch of the voice"),
    ],
    "pitch variation": [
        ("pitch_range", "semitones", "pitch range"),
        ("pitch_movement", "semitones/syllable", "pitch movement within syllables"),
        ("pitch_declination", "semitones", "fall in pitch from start to end"),
        ("final_pitch_change", "semitones", "rise in pitch at the end"),
        ("rising_pitch_share", "%", "share of rising pitch"),
    ],
    "tempo": [
        ("speech_rate", "syllables/s", "speech rate"),
        ("articulation_rate", "syllables/s", "articulation rate"),
        ("rhythm_variability", "%", "unevenness of syllable lengths (nPVI)"),
    ],
    "pauses": [
        ("pause_share", "%", "share of time spent in pauses"),
        ("pause_duration", "s", "average length of a pause"),
    ],
    "loudness dynamics": [
        ("loudness_variation", "dB", "variation in loudness"),
        ("loudness_decay", "dB", "fall in loudness from start to end"),
        ("rising_loudness_share", "%", "share of rising loudness"),
        ("stress_contrast", "dB", "loudness contrast between stressed and weak syllables"),
        ("syllable_contrast", "dB", "dip in loudness between syllables"),
    ],
    "vocal effort": [
        ("alpha_ratio", "dB", "vocal effort (alpha ratio)"),
        ("hammarberg_index", "dB", "softness of the voice (Hammarberg index)"),
        ("spectral_tilt", "dB/octave", "brightness of the voice (spectral tilt)"),
        ("effort_variation", "dB", "variation in vocal effort"),
    ],
    "voice quality": [
        ("h1_h2", "dB", "breathiness (H1-H2)"),
        ("cpps", "dB", "clarity of the voice (CPPS)"),
        ("cpps_variation", "dB", "variation in voice clarity (CPPS SD)"),
        ("hnr", "dB", "harmonics-to-noise ratio"),
        ("jitter", "%", "jitter (RAP)"),
        ("shimmer", "%", "shimmer (APQ3)"),
        ("creak", "%", "share of creaky voice"),
    ],
    "articulation": [
        ("first_formant", "Hz", "openness of the vowels (F1)"),
        ("second_formant", "Hz", "frontness of the vowels (F2)"),
        ("vowel_space", "Bark²", "vowel space"),
        ("voiced_share", "%", "share of voiced sound"),
        ("frication_level", "dB", "strength of fricatives against vowels"),
    ],
}

DESCRIPTORS = [
    Descriptor(name, unit, family, meaning)
    for family, rows in _ROWS_BY_FAMILY.items()
    for name, unit, meaning in rows
]

# Right-skewed measures, which a linear model should take as log(value + offset).
LOG_OFFSETS: dict[str, float] = {
    "pitch_level": 0.0,
    "pitch_range": 1.0,
    "pitch_movement": 0.3,
    "rhythm_variability": 30.0,
    "pause_share": 5.0,
    "pause_duration": 0.1,
    "stress_contrast": 1.0,
    "jitter": 0.1,
    "shimmer": 0.5,
    "creak": 2.0,
    "first_formant": 0.0,
    "vowel_space": 2.0,
}

# The sign of each emotion's difference from neutral speech, where the studies agree. They disagree
# on the pitch range and spectral balance of fear, which depend on its intensity, and on the tempo
# of happiness.
EXPECTED_SIGNS: dict[str, dict[str, int]] = {
    "angry": {
        "pitch_level": +1,
        "pitch_range": +1,
        "speech_rate": +1,
        "loudness_variation": +1,
        "alpha_ratio": +1,
        "hammarberg_index": -1,
        "first_formant": +1,
    },
    "fearful": {
        "pitch_level": +1,
        "speech_rate": +1,
    },
    "happy": {
        "pitch_level": +1,
        "pitch_range": +1,
        "alpha_ratio": +1,
        "hammarberg_index": -1,
        "first_formant": +1,
    },
    "sad": {
        "pitch_level": -1,
        "pitch_range": -1,
        "speech_rate": -1,
        "articulation_rate": -1,
        "pause_share": +1,
        "loudness_variation": -1,
        "alpha_ratio": -1,
        "hammarberg_index": +1,
        "first_formant": -1,
    },
}
