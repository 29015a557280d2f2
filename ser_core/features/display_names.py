"""Short plain names of descriptors, for figures and lists."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from ser_core.features.catalog import Descriptor

# Regular expression substitutions that shorten `Descriptor.meaning`, in order of application.
_SUBSTITUTIONS = (
    (r"(.+) in voiced sounds$", r"\1 (voiced)"),
    # Low-level descriptors.
    (r"strength of the sound above 1 kHz \(alpha ratio\)", "vocal effort"),
    (r"clarity of the voice \(.*?\)", "clarity"),
    (r"regularity of the waveform", "regularity"),
    (r"change of the mel spectrum", "sound flux"),
    (r"width of the spectrum", "bandwidth"),
    (r"upper edge of the spectrum \(.*?\)", "treble edge"),
    (r"evenness of the spectrum \(entropy\)", "evenness"),
    (r"harmonics-to-noise ratio below 1 kHz", "bass harmonicity"),
    (r"harmonics-to-noise ratio at 1-3 kHz", "mid harmonicity"),
    (r"harmonics-to-noise ratio", "harmonicity"),
    (r"fall from the second harmonic to the fourth", "harmonic 2 over 4"),
    (r"strength of the fundamental", "fundamental"),
    (r"strength of formant F(\d)", r"formant \1 level"),
    (r"formant F(\d)( \((?!voiced).*?\))?", r"formant \1"),
    (r"timbre coefficient MFCC", "timbre"),
    (r"value of MFCC 1 to 13", "timbre 1–13"),
    (r"perceived loudness", "loudness"),
    (r"energy near (\d+) Hz", r"\1 Hz level"),
    (r"(coarse|formant|fine) shape of the spectrum", r"\1 shape"),
    (r"wavelet band at", "wavelet"),
    (r"(softness|brightness|noisiness|breathiness) \((?!voiced).*?\)", r"\1"),
    (r"(jitter|shimmer) \(change.*\)", r"\1"),
    (r" against a (\w+)-cycle average", r" over \1 cycles"),
    # Functionals. The optional second group keeps the suffix of voiced variants last.
    *(
        (rf"^{prefix} (.+?)( \(voiced\))?$", rf"\1, {suffix}\2")
        for prefix, suffix in (
            (r"low end \(10th percentile\) of the", "low"),
            (r"high end \(90th percentile\) of the", "high"),
            (r"first quartile of the", "lower quartile"),
            (r"third quartile of the", "upper quartile"),
            (r"variation \(SD\) of the", "spread"),
            (r"range(?: \(10th to 90th percentile\))? of the", "range"),
            (r"skew towards high values of the", "skew"),
            (r"peakedness \(kurtosis\) of the", "peakedness"),
            (r"start-to-end rise of the", "trend"),
            (r"mid-utterance arch of the", "arch"),
            (r"moment-to-moment change of the", "change"),
            (r"speed of movement of the", "speed"),
            (r"share of time spent rising of the", "rising"),
            (r"link between loudness and the", "if loud"),
            (r"average(?! length| wobble| of)", "mean"),
        )
    ),
    (r"^movement of the (.+) over (\d+ ms)", r"\1, \2 move"),
    (r"^swing of the (.+) at", r"\1 swing,"),
    (r"^relative (.+) in part", r"\1, part"),
    (r"^(average|variation) of unit (\d+) in encoder layer (\d+)", r"layer \3 unit \2, \1"),
    (r"(\d) to (\d)", r"\1–\2"),
    # Descriptors that are not functionals.
    (r"share of the voice far below.*", "share of creak"),
    (r"^height of (?:the )?(.+) over (?:the median|its average)", r"height of \1"),
    (r" under the median", ""),
    (r"change of waveform between voice cycles", "change between voice cycles"),
    (r"(loudness )?contrast between \w+ and \w+ syllables", "stress contrast"),
    (r"arch of the melody in (\d+) half-waves", r"melody wave \1"),
    (r"sharpness of the harmonics at", "harmonics at"),
    (r"upward drift of pitch within", "pitch drift in"),
    (r"average length of", "length of"),
    (r"strength of fricatives against vowels", "strength of fricatives"),
    (r" from start to end", ""),
    (r" \((nPVI|CPPS SD|Hammarberg index|spectral tilt)\)", ""),
    (r" the ", " "),
)


def get_display_names(descriptors: Iterable[Descriptor]) -> list[str]:
    """Return a short, plain and unique name for each of `descriptors`.

    A descriptor keeps its identifier if it is a column of a user's table, which has no meaning of
    its own, or if its short name is not unique.
    """
    identifiers = []
    names = []
    for descriptor in descriptors:
        is_user_column = descriptor.name == descriptor.meaning and not descriptor.unit
        identifiers.append(descriptor.name)
        names.append(descriptor.name if is_user_column else _shorten_meaning(descriptor.meaning))
    counts = Counter(names)
    return [
        name if counts[name] == 1 else identifier
        for name, identifier in zip(names, identifiers, strict=True)
    ]


@lru_cache(maxsize=8192)
def _shorten_meaning(meaning: str) -> str:
    for pattern, replacement in _COMPILED_SUBSTITUTIONS:
        meaning = pattern.sub(replacement, meaning)
    return meaning[:1].upper() + meaning[1:]


_COMPILED_SUBSTITUTIONS = [(re.compile(pattern), text) for pattern, text in _SUBSTITUTIONS]
