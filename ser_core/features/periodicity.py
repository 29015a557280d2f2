"""F0 tracking and glottal cycle detection, compiled with Numba."""

import numpy as np
from numba import njit

MIN_F0_HZ = 65.0
MAX_F0_HZ = 650.0

_CANDIDATE_COUNT = 6  # per frame; candidate 0 is the unvoiced hypothesis
_MIN_CANDIDATE_CORRELATION = 0.2
_VOICING_THRESHOLD = 0.45
_SILENCE_THRESHOLD = 0.03
_OCTAVE_COST = 0.02
_OCTAVE_JUMP_COST = 0.45
_VOICED_UNVOICED_COST = 0.14

_MIN_PERIOD_RATIO = 0.8
_MAX_PERIOD_RATIO = 1.25
_MIN_CYCLE_CORRELATION = 0.3
_MIN_SAMPLES_PER_CYCLE = 8  # a lower bound that sizes the output buffer


@njit(cache=True, nogil=True)
def track_pitch(
    autocorrelation: np.ndarray, amplitude: np.ndarray, sample_rate: float
) -> tuple[np.ndarray, np.ndarray]:
    """Estimate F0 by a Viterbi search over the autocorrelation peaks of each frame.

    Parameters
    ----------
    autocorrelation
        Shape (n_frames, n_lags), normalized to 1 at lag 0.
    amplitude
        Shape (n_frames,), relative to its maximum.
    sample_rate
        In Hz.

    Returns
    -------
    f0 : ndarray of shape (n_frames,)
        In Hz; 0 in unvoiced frames.
    correlation : ndarray of shape (n_frames,)
        The autocorrelation at that F0; in unvoiced frames, at the highest peak.

    References
    ----------
    Boersma (1993). Accurate short-term analysis of the fundamental frequency and the
    harmonics-to-noise ratio of a sampled sound. IFA Proceedings 17.
    """
    frequencies, correlations, scores = _find_candidates(autocorrelation, amplitude, sample_rate)
    frame_count = len(autocorrelation)
    octaves = np.log2(frequencies + 1e-9)
    backpointers = np.zeros((frame_count, _CANDIDATE_COUNT), np.int64)
    for frame in range(1, frame_count):
        for current in range(_CANDIDATE_COUNT):
            best_score = -np.inf
            for previous in range(_CANDIDATE_COUNT):
                if current and previous:
                    interval = abs(octaves[frame, current] - octaves[frame - 1, previous])
                    cost = _OCTAVE_JUMP_COST * interval
                else:
                    cost = _VOICED_UNVOICED_COST if current or previous else 0.0
                score = scores[frame - 1, previous] - cost
                if score > best_score:
                    best_score = score
                    backpointers[frame, current] = previous
            scores[frame, current] += best_score
    f0 = np.zeros(frame_count)
    correlation = np.zeros(frame_count)
    candidate = np.argmax(scores[-1])
    for frame in range(frame_count - 1, -1, -1):
        f0[frame] = frequencies[frame, candidate]
        correlation[frame] = correlations[frame, candidate]
        candidate = backpointers[frame, candidate]
    return f0, correlation


@njit(cache=True, nogil=True)
def _find_candidates(
    autocorrelation: np.ndarray, amplitude: np.ndarray, sample_rate: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the frequency, correlation and score of each (frame, candidate)."""
    shape = (len(autocorrelation), _CANDIDATE_COUNT)
    frequencies = np.zeros(shape)
    correlations = np.zeros(shape)
    scores = np.full(shape, -1e9)
    for frame in range(len(autocorrelation)):
        silence_bonus = 2 - amplitude[frame] * (1 + _VOICING_THRESHOLD) / _SILENCE_THRESHOLD
        scores[frame, 0] = _VOICING_THRESHOLD + max(0.0, silence_bonus)
        for lag in range(int(sample_rate / MAX_F0_HZ), int(sample_rate / MIN_F0_HZ) + 1):
            left = autocorrelation[frame, lag - 1]
            center = autocorrelation[frame, lag]
            right = autocorrelation[frame, lag + 1]
            if center > _MIN_CANDIDATE_CORRELATION and center > left and center >= right:
                offset, peak = _interpolate_peak(left, center, right)
                peak = min(peak, 1 / peak)  # the window correction can exceed 1
                frequency = sample_rate / (lag + offset)
                score = peak - _OCTAVE_COST * np.log2(MAX_F0_HZ / frequency)
                weakest = 1 + np.argmin(scores[frame, 1:])
                if score > scores[frame, weakest]:
                    scores[frame, weakest] = score
                    frequencies[frame, weakest] = frequency
                    correlations[frame, weakest] = peak
                correlations[frame, 0] = max(correlations[frame, 0], peak)
    return frequencies, correlations, scores


@njit(cache=True, nogil=True)
def detect_glottal_cycles(samples: np.ndarray, periods: np.ndarray, hop_length: int) -> np.ndarray:
    """Delimit glottal cycles by matching each with the waveform about one period later.

    Parameters
    ----------
    samples
        Shape (n_samples,).
    periods
        Shape (n_frames,): the tracked period in samples; 0 in unvoiced frames.
    hop_length
        The distance between frames, in samples.

    Returns
    -------
    ndarray of shape (n_cycles, 3)
        The period in samples, the RMS amplitude and the correlation with the next cycle. A row of
        NaN separates voiced segments, and replaces a cycle that correlates poorly.
    """
    cycles = np.full((len(samples) // _MIN_SAMPLES_PER_CYCLE + len(periods) + 1, 3), np.nan)
    cycle_count = 0
    position = 0.0
    is_aligned = False  # whether `position` is on a glottal pulse
    while int(position / hop_length + 0.5) < len(periods):
        expected_period = periods[int(position / hop_length + 0.5)]
        length = int(expected_period)
        max_lag = int(_MAX_PERIOD_RATIO * expected_period) + 1
        start = int(position + 0.5) - length // 2
        if expected_period == 0 or start < 0 or start + length + max_lag + 1 >= len(samples):
            if is_aligned:
                cycle_count += 1
            position += hop_length / 2
            is_aligned = False
            continue
        cycle = samples[start : start + length]
        if not is_aligned:
            position = float(start + np.argmax(np.abs(cycle)))
            is_aligned = True
            frame = min(int(position / hop_length + 0.5), len(periods) - 1)
            if position - length // 2 < 0 or periods[frame] == 0:
                position = float(start + length // 2)
            continue
        min_lag = int(_MIN_PERIOD_RATIO * expected_period)
        correlations = np.empty(max_lag - min_lag + 1)
        for lag in range(min_lag, max_lag + 1):
            shifted = samples[start + lag : start + lag + length]
            correlations[lag - min_lag] = _compute_normalized_correlation(cycle, shifted)
        index = 1 + np.argmax(correlations[1:-1])
        offset, peak = _interpolate_peak(
            correlations[index - 1], correlations[index], correlations[index + 1]
        )
        period = min_lag + index + offset
        if peak > _MIN_CYCLE_CORRELATION:
            cycles[cycle_count, 0] = period
            cycles[cycle_count, 1] = _compute_windowed_rms(cycle)
            cycles[cycle_count, 2] = peak
        cycle_count += 1
        position += period
    return cycles[:cycle_count]


@njit(cache=True, nogil=True, fastmath=True)
def _compute_normalized_correlation(first: np.ndarray, second: np.ndarray) -> float:
    dot_product = first_energy = second_energy = np.float32(1e-12)
    for index in range(len(first)):
        dot_product += first[index] * second[index]
        first_energy += first[index] * first[index]
        second_energy += second[index] * second[index]
    return dot_product / np.sqrt(first_energy * second_energy)


@njit(cache=True, nogil=True)
def _compute_windowed_rms(cycle: np.ndarray) -> float:
    """Return the RMS of `cycle` under a Welch (parabolic) window."""
    energy = 0.0
    for index in range(len(cycle)):
        weight = 1 - (2 * (index + 0.5) / len(cycle) - 1) ** 2
        energy += (weight * cycle[index]) ** 2
    return np.sqrt(energy / len(cycle))


@njit(cache=True, nogil=True)
def _interpolate_peak(left: float, center: float, right: float) -> tuple[float, float]:
    """Return the offset from `center` and the height of the parabola's vertex, if it is a peak."""
    curvature = 2 * center - left - right
    if curvature <= 0 or center < left or center < right:
        return 0.0, center
    offset = 0.5 * (right - left) / curvature
    return offset, center + 0.25 * (right - left) * offset
