"""Encode samples as an audio file in memory."""

import base64
import io

import av
import numpy as np
import soxr

from ser_core.audio import SAMPLE_RATE, Samples

_MAX_PEAK_AMPLITUDE = 0.99


def encode_audio(
    samples: Samples,
    *,
    container: str = "wav",
    codec: str = "pcm_s16le",
    bit_rate: int = 0,
    rate: int = SAMPLE_RATE,
) -> bytes:
    """Encode mono samples, attenuating them only if they would clip.

    Parameters
    ----------
    samples
        Shape (n_samples,), at `SAMPLE_RATE`.
    container, codec
        The names of an FFmpeg muxer and encoder.
    bit_rate
        In bit/s; 0 selects the encoder's default.
    rate
        The sample rate of the output, in Hz.

    Returns
    -------
    bytes
        The content of the file.
    """
    if rate != SAMPLE_RATE:
        samples = soxr.resample(samples, SAMPLE_RATE, rate)
    samples = samples / max(1.0, float(np.abs(samples).max()) / _MAX_PEAK_AMPLITUDE)
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        # With a full bit reservoir, LAME's final flush overflows FFmpeg's buffer.
        options = {"reservoir": "0"} if codec == "libmp3lame" else {}
        stream = output.add_stream(codec, rate=rate, options=options, layout="mono")
        assert isinstance(stream, av.AudioStream)
        if bit_rate:
            stream.codec_context.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.rate = rate
        output.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def encode_data_uri(samples: Samples) -> str:
    """Return `samples`, of shape (n_samples,), as a 16-bit WAV file in a base64 data URI."""
    return "data:audio/wav;base64," + base64.b64encode(encode_audio(samples)).decode()
