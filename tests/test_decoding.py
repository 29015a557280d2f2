"""Decoding of files, file objects and arrays."""

import io
from functools import partial

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import ser_core as ser
from ser_core.audio import SAMPLE_RATE
from ser_core.audio.decoding import decode_audio
from ser_core.audio.encoding import encode_audio
from ser_core.errors import AudioError
from tests.synthetic_data import encode_sound_file, synthesize_voice

VOWEL = synthesize_voice()
VOWEL_WAV = encode_sound_file(VOWEL)


def encode_resampled(samples, sample_rate):
    resampled = soxr.resample(samples, SAMPLE_RATE, sample_rate)
    return encode_sound_file(resampled, sample_rate, subtype="PCM_24")


def encode_lossy(samples, container, codec, sample_rate=44_100):
    return encode_audio(
        samples, container=container, codec=codec, bit_rate=128_000, rate=sample_rate
    )


def encode_video(samples):
    """Return an MP4 file whose first stream is video and whose second is `samples`."""
    file = io.BytesIO()
    with (
        av.open(io.BytesIO(encode_lossy(samples, "mp4", "aac"))) as source,
        av.open(file, "w", format="mp4") as output,
    ):
        video_stream = output.add_stream("mpeg4", rate=1, width=16, height=16)
        audio_stream = output.add_stream_from_template(source.streams.audio[0])
        frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), "rgb24")
        output.mux(video_stream.encode(frame) + video_stream.encode(None))
        for packet in source.demux():
            if packet.dts is not None:
                packet.stream = audio_stream
                output.mux(packet)
    return file.getvalue()


ENCODERS = {
    **{
        subtype: partial(encode_sound_file, subtype=subtype)
        for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")
    },
    **{name: partial(encode_sound_file, format=name) for name in ("FLAC", "AIFF", "OGG")},
    **{
        f"{sample_rate} Hz": partial(encode_resampled, sample_rate=sample_rate)
        for sample_rate in (22_050, 44_100, 96_000, 192_000)
    },
    "mp3": partial(encode_lossy, container="mp3", codec="libmp3lame"),
    "m4a": partial(encode_lossy, container="mp4", codec="aac"),
    "opus": partial(encode_lossy, container="ogg", codec="libopus", sample_rate=48_000),
    "webm": partial(encode_lossy, container="webm", codec="libopus", sample_rate=48_000),
    "mp4": encode_video,
    "silent channel": lambda samples: encode_sound_file(np.c_[np.zeros_like(samples), samples]),
    "inverted channel": lambda samples: encode_sound_file(np.c_[samples, -samples]),
    "six channels": lambda samples: encode_sound_file(np.tile(samples[:, None], 6)),
    "low gain": lambda samples: encode_sound_file(samples / 30),
    "DC offset": lambda samples: encode_sound_file(samples / 2 + 0.2),
    "zero padding": lambda samples: encode_sound_file(np.pad(samples, (20_001, 300_000))),
}


class NonSeekableStream(io.RawIOBase):
    """A readable stream without `seek`, like a pipe."""

    def __init__(self, content):
        self._buffer = io.BytesIO(content)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self._buffer.readinto(buffer)


@pytest.mark.parametrize("encoding", ENCODERS)
def test_prediction_is_invariant_to_encoding(encoding, speech, voice_model):
    expected = ser.predict(encode_sound_file(0.9 * speech), voice_model)
    actual = ser.predict(ENCODERS[encoding](0.9 * speech), voice_model)
    assert actual.label == expected.label == "sad"
    assert actual.probabilities == pytest.approx(expected.probabilities, abs=0.05)


@pytest.mark.parametrize("encoding", [name for name in ENCODERS if name != "zero padding"])
def test_decoded_samples_correlate_with_original(encoding):
    original = synthesize_voice(syllables=3)
    decoded = decode_audio(ENCODERS[encoding](original))
    assert abs(len(decoded) - len(original)) < 0.06 * SAMPLE_RATE
    # Search all lags, because AAC adds an encoder delay.
    peak_correlation = np.abs(signal.correlate(decoded - decoded.mean(), original)).max()
    assert peak_correlation > 0.95 * len(original) * decoded.std() * original.std()


def test_upsampling_preserves_duration():
    assert len(decode_audio(encode_resampled(synthesize_voice(seconds=1), 8000))) == SAMPLE_RATE


def test_irregular_files_of_published_corpora_decode(corpora):
    paths = sorted((corpora.parent / "odd-files").rglob("*.wav"))
    assert len(paths) == 4
    assert all(1 < len(decode_audio(path)) / SAMPLE_RATE < 4 for path in paths)


@pytest.mark.parametrize("sample_rate", [8000, SAMPLE_RATE, 44_100])
@pytest.mark.parametrize("channel_gains", [[1], [1, 0.5], [1, -1], [1, 0, 0.3, 1, 1, -1]], ids=str)
@pytest.mark.parametrize(
    ("subtype", "dtype"),
    [("PCM_16", "int16"), ("PCM_32", "int32"), ("FLOAT", "float32"), ("DOUBLE", "float64")],
)
def test_array_decodes_like_its_file(sample_rate, channel_gains, subtype, dtype):
    content = encode_sound_file(np.outer(VOWEL, channel_gains), sample_rate, subtype=subtype)
    array, _ = soundfile.read(io.BytesIO(content), dtype=dtype)
    array.flags.writeable = False
    expected = decode_audio(content)
    for layout in (array, array.T):
        actual = decode_audio(layout, sample_rate=sample_rate)
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_unsigned_array_decodes_like_its_file():
    content = encode_sound_file(VOWEL, subtype="PCM_U8")
    array = np.frombuffer(content[-len(VOWEL) :], np.uint8)
    actual = decode_audio(array, sample_rate=SAMPLE_RATE)
    np.testing.assert_array_equal(actual, decode_audio(content), strict=True)


def test_multi_block_array_decodes_like_its_file():
    array = np.random.default_rng(0).integers(-9000, 9000, (1_200_000, 2), np.int16)
    expected = decode_audio(encode_sound_file(array, 44_100))
    np.testing.assert_array_equal(decode_audio(array, sample_rate=44_100), expected)


@pytest.mark.parametrize(
    ("source", "sample_rate", "message"),
    [
        (VOWEL, None, "needs sample_rate"),
        (VOWEL, 16, "16 Hz is outside"),
        (VOWEL, np.nan, "nan Hz is outside"),
        (VOWEL, "16000", "must be a number"),
        (VOWEL_WAV, SAMPLE_RATE, "only to an array"),
        (VOWEL[:0], SAMPLE_RATE, "empty"),
        (VOWEL[:320], SAMPLE_RATE, "20 ms"),
        (VOWEL * np.nan, SAMPLE_RATE, "NaN"),
        (np.full(SAMPLE_RATE, 1e300), SAMPLE_RATE, "infinite"),
        (VOWEL.reshape(2, 2, -1), SAMPLE_RATE, "shape"),
        (VOWEL.reshape(100, -1), SAMPLE_RATE, "shape"),
        (VOWEL.astype(np.int64), SAMPLE_RATE, "int64"),
        (VOWEL.astype(complex), SAMPLE_RATE, "complex"),
        ([0.0, 0.1], None, "got list"),
        (io.StringIO("text"), None, "text mode"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_source_raises_audio_error(source, sample_rate, message):
    with pytest.raises(AudioError, match=f"^The recording: .*{message}"):
        decode_audio(source, sample_rate=sample_rate)


@pytest.mark.parametrize("encoding", ["PCM_16", "FLAC", "mp3", "m4a"])
def test_file_objects_decode_like_their_path(encoding, tmp_path):
    content = ENCODERS[encoding](VOWEL)
    path = tmp_path / "clip"
    path.write_bytes(content)
    expected = decode_audio(path)
    with path.open("rb") as disk_file:
        disk_file.seek(100)
        for file in (disk_file, io.BytesIO(content), NonSeekableStream(content)):
            np.testing.assert_array_equal(decode_audio(file), expected)
            assert not file.closed


def test_file_object_errors_include_file_name(tmp_path):
    path = tmp_path / "bad.wav"
    path.write_bytes(VOWEL_WAV[:9000])
    with path.open("rb") as file, pytest.raises(AudioError, match=r"^bad\.wav: .*cut off"):
        decode_audio(file)
    with pytest.raises(AudioError, match=r"^bad\.wav: .*closed"):
        decode_audio(file)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (VOWEL_WAV[:9000], "cut off"),
        (ENCODERS["FLAC"](VOWEL)[:6000], "cut off"),
        (ENCODERS["m4a"](VOWEL)[:6000], "cut off"),
        (ENCODERS["mp3"](VOWEL)[:6000], "cut off"),
        (encode_sound_file(VOWEL[:320]), "20 ms"),
        (b"file,emotion\n" * 99, "not audio"),
        (b"#EXTM3U\n#EXTINF:1,\nother.wav\n", "not audio"),
        (encode_sound_file(np.full(SAMPLE_RATE, np.nan), subtype="FLOAT"), "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_error_includes_name_and_cause(content, message, tmp_path):
    (tmp_path / "bad.wav").write_bytes(content)
    with pytest.raises(AudioError, match=f"^bad.wav: .*{message}"):
        decode_audio(tmp_path / "bad.wav")


@pytest.mark.parametrize(
    ("source", "sample_rate"), [(VOWEL_WAV, None), (VOWEL, SAMPLE_RATE)], ids=["file", "array"]
)
def test_duration_over_max_seconds_is_rejected(source, sample_rate):
    with pytest.raises(AudioError, match="longer than the limit"):
        decode_audio(source, sample_rate=sample_rate, max_seconds=1)


@given(
    encoding=st.sampled_from(["PCM_16", "FLAC", "mp3", "m4a", "opus"]),
    offset=st.integers(0, 400),
    replacement=st.binary(min_size=1, max_size=8),
)
def test_corrupt_header_gives_finite_samples_or_audio_error(encoding, offset, replacement):
    content = ENCODERS[encoding](synthesize_voice(seconds=0.4))
    corrupted = content[:offset] + replacement + content[offset + len(replacement) :]
    try:
        samples = decode_audio(corrupted, name="clip")
    except AudioError as error:
        assert str(error).startswith("clip: ")
    else:
        assert np.isfinite(samples).all()
