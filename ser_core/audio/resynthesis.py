"""Modify the F0, tempo, pause duration and spectral tilt of speech."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import parselmouth
from parselmouth.praat import call
from scipy.ndimage import uniform_filter1d

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.audio.degradation import apply_zero_phase_filter
from ser_core.audio.praat import CEILING_HZ, FLOOR_HZ, open_praat_sound
from ser_core.audio.preprocessing import preprocess_audio

# Context kept around the speech, so that trimming the output finds the same endpoints.
_MARGIN_LENGTH = SAMPLE_RATE // 4
_TIME_STEP_SECONDS = 0.01
_PITCH_POINT_STRIDE = 3  # subsamples the pitch tier for its median; each point costs a Praat call
_UNVOICED_MEDIAN_HZ = 100
_MIN_OUTPUT_F0_HZ = 50
_MAX_OUTPUT_F0_HZ = 900
_PAUSE_WINDOW_LENGTH = 400
_PEAK_TO_PAUSE_POWER_RATIO = 400  # 26 dB
_MIN_PAUSE_SECONDS = 0.06
_PAUSE_RAMP_SECONDS = 0.005
_TILT_CORNER_HZ = 250
_TILT_PIVOT_HZ = 500
_DB_PER_DOUBLING = 6.02


@dataclass(frozen=True)
class Control:
    """A resynthesis parameter.

    Attributes
    ----------
    title, unit
        Display text.
    low, high
        The range of natural speech, in `unit`.
    neutral
        The value that leaves the signal unchanged.
    step
        The resolution, in `unit`.
    """

    title: str
    unit: str
    low: float
    neutral: float
    high: float
    step: float

    def interpolate(self, fraction: float) -> float:
        """Map `fraction` in [-1, 1] to [`low`, `high`], rounded to `step`; 0 gives `neutral`."""
        span = self.high - self.neutral if fraction > 0 else self.neutral - self.low
        return round(round((self.neutral + fraction * span) / self.step) * self.step, 2)


CONTROLS = {
    "pitch": Control("Pitch level", "semitones", -8.0, 0.0, 8.0, 0.5),
    "range": Control("Pitch range", "times", 0.2, 1.0, 2.5, 0.05),
    "tempo": Control("Tempo", "times", 0.6, 1.0, 1.6, 0.05),
    "pauses": Control("Pauses", "times", 0.2, 1.0, 4.0, 0.1),
    "tilt": Control("Spectral tilt", "dB/octave", -5.0, 0.0, 5.0, 0.25),
}


class Resynthesizer:
    """Analyze a clip once and render modifications of it with Praat's TD-PSOLA.

    Parameters
    ----------
    samples
        Shape (n_samples,), at `SAMPLE_RATE`.

    Attributes
    ----------
    pauses
        Shape (n_pauses, 2): the start and stop of each pause, in seconds of the trimmed clip.

    References
    ----------
    Moulines and Charpentier (1990). Pitch-synchronous waveform processing techniques for
    text-to-speech synthesis using diphones. Speech Communication 9(5-6).
    """

    def __init__(self, samples: Samples) -> None:
        speech = preprocess_audio(samples)
        start = max(0, speech.start - _MARGIN_LENGTH)
        trimmed = samples[start : speech.start + len(speech.samples) + _MARGIN_LENGTH]
        self.pauses = _find_pauses(speech.samples) + (speech.start - start) / SAMPLE_RATE
        with open_praat_sound((trimmed - trimmed.mean()) / np.ptp(trimmed)) as sound:
            self._duration_seconds = sound.duration
            self._manipulation = call(
                sound, "To Manipulation", _TIME_STEP_SECONDS, FLOOR_HZ, CEILING_HZ
            )
            self._pitch_tier = call(self._manipulation, "Extract pitch tier")
            point_count = call(self._pitch_tier, "Get number of points")
            f0_values = [
                call(self._pitch_tier, "Get value at index", index)
                for index in range(1, point_count + 1, _PITCH_POINT_STRIDE)
            ]
        self._median_f0 = float(np.median(f0_values or [_UNVOICED_MEDIAN_HZ]))

    def render(self, changes: Mapping[str, float]) -> Samples:
        """Resynthesize the clip.

        Parameters
        ----------
        changes
            Values by key of `CONTROLS`, in each control's unit. Omitted controls are neutral.

        Returns
        -------
        ndarray of shape (n_output_samples,)
        """
        settings = {name: control.neutral for name, control in CONTROLS.items()} | dict(changes)
        with open_praat_sound(np.zeros(1, np.float32)):  # only for the lock and the seed
            pitch_tier = self._build_pitch_tier(settings["pitch"], settings["range"])
            duration_tier = self._build_duration_tier(settings["tempo"], settings["pauses"])
            call([self._manipulation, pitch_tier], "Replace pitch tier")
            call([self._manipulation, duration_tier], "Replace duration tier")
            sound = call(self._manipulation, "Get resynthesis (overlap-add)")
            samples = sound.values[0].astype(np.float32)
        exponent = settings["tilt"] / _DB_PER_DOUBLING
        return apply_zero_phase_filter(
            samples, lambda hertz: (np.maximum(hertz, _TILT_CORNER_HZ) / _TILT_PIVOT_HZ) ** exponent
        )

    def _build_pitch_tier(self, shift_semitones: float, range_factor: float) -> parselmouth.Data:
        """Scale log F0 about its median by `range_factor`, and shift it by `shift_semitones`."""
        target_median = self._median_f0 * 2 ** (shift_semitones / 12)
        formula = f"{target_median} * (self / {self._median_f0}) ^ {range_factor}"
        tier = self._pitch_tier.copy()
        call(tier, "Formula", f"max({_MIN_OUTPUT_F0_HZ}, min({_MAX_OUTPUT_F0_HZ}, {formula}))")
        return tier

    def _build_duration_tier(self, tempo_factor: float, pause_factor: float) -> parselmouth.Data:
        """Divide all durations by `tempo_factor`, and multiply pauses by `pause_factor`."""
        tier = call("Create DurationTier", "duration", 0, self._duration_seconds)
        call(tier, "Add point", 0, 1 / tempo_factor)
        for start, stop in self.pauses:
            call(tier, "Add point", start, 1 / tempo_factor)
            call(tier, "Add point", start + _PAUSE_RAMP_SECONDS, pause_factor / tempo_factor)
            call(tier, "Add point", stop - _PAUSE_RAMP_SECONDS, pause_factor / tempo_factor)
            call(tier, "Add point", stop, 1 / tempo_factor)
        return tier


def _find_pauses(samples: Samples) -> np.ndarray:
    """Return the (start, stop) times, in seconds, of the low-energy intervals within `samples`."""
    power = uniform_filter1d(np.square(samples), _PAUSE_WINDOW_LENGTH)
    is_silent = power < power.max() / _PEAK_TO_PAUSE_POWER_RATIO
    intervals = np.flatnonzero(np.diff(is_silent, prepend=False, append=False)).reshape(-1, 2)
    starts, stops = intervals.T
    is_internal = (starts > 0) & (stops < len(samples))
    is_long = stops - starts >= _MIN_PAUSE_SECONDS * SAMPLE_RATE
    return intervals[is_internal & is_long] / SAMPLE_RATE
