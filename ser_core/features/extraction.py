"""Parallel, cached feature extraction over a corpus."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import delayed

from ser_core import limits
from ser_core.corpora.corpus import Corpus
from ser_core.errors import AudioError, SerError
from ser_core.execution import ProgressCallback, no_progress, run_parallel
from ser_core.features.cache import FeatureCache
from ser_core.features.catalog import Descriptor, FeatureSet, get_feature_set
from ser_core.features.table import (
    FINGERPRINT_LENGTH,
    PRECOMPUTED,
    DescriptorTable,
    compute_fingerprint,
)

_UNAUGMENTED = ""
# A cache entry is the fingerprint of the clip, followed by its feature vector in this type.
_ENTRY_DTYPE = "<f4"
# Fewer cache misses than this run on threads, because a worker process takes about 1 s to start.
_MIN_MISSES_FOR_PROCESSES = 150


def extract_features(
    corpus: Corpus,
    features: str = "voice",
    *,
    copies: Sequence[str] = (),
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
) -> DescriptorTable:
    """Compute a feature set for every clip of a corpus.

    Parameters
    ----------
    corpus
        If it has precomputed `values`, those are returned and `features` and `copies` are ignored.
    features
        The name of a feature set.
    copies
        The augmentation kinds to compute in addition to the original clips.
    jobs
        The number of workers; -1 uses all cores.
    progress
        Called after each clip that was not in the cache.

    Returns
    -------
    DescriptorTable
        One row per usable clip. `skipped` has an error message for each other clip.

    Raises
    ------
    SerError
        If no clip is usable.
    """
    if corpus.values is not None:
        return _build_precomputed_table(corpus, corpus.values)
    feature_set = get_feature_set(features)
    kinds = [_UNAUGMENTED, *copies]
    files = list(corpus.clips["file"])
    values = np.empty((len(kinds), len(files), len(feature_set.descriptors)), np.float32)
    fingerprints = [""] * len(files)
    errors: dict[int, str] = {}
    missing_keys: dict[int, dict[str, str]] = {}  # row -> kind -> cache key
    cache = FeatureCache()

    def unpack_entry(row: int, kind: str, entry: bytes) -> None:
        fingerprints[row] = entry[:FINGERPRINT_LENGTH].decode()
        vector = np.frombuffer(entry, _ENTRY_DTYPE, offset=FINGERPRINT_LENGTH)
        values[kinds.index(kind), row] = vector

    def generate_tasks() -> Iterator[object]:
        for row, keys in missing_keys.items():
            # Send the content, not the path: cluster workers may not share this file system.
            content = corpus.get_path(files[row]).read_bytes()
            yield delayed(_compute_entries)(content, files[row], features, list(keys))

    for row, file in enumerate(files):
        try:
            file_digest = _hash_file(corpus.get_path(file))
        except (OSError, AudioError) as error:
            errors[row] = f"{file}: {getattr(error, 'strerror', error)}"
            continue
        for kind in kinds:
            key = _format_cache_key(file_digest, feature_set, kind)
            if entry := cache.get(key):
                unpack_entry(row, kind, entry)
            else:
                missing_keys.setdefault(row, {})[kind] = key

    if missing_keys:
        feature_set.install(progress)
    miss_count = sum(map(len, missing_keys.values()))
    use_threads = miss_count < _MIN_MISSES_FOR_PROCESSES or feature_set.releases_gil
    results = run_parallel(generate_tasks(), jobs=jobs, threads=use_threads)
    for completed, (row, result) in enumerate(zip(missing_keys, results, strict=True), 1):
        if isinstance(result, str):
            errors[row] = result
        else:
            for (kind, key), entry in zip(missing_keys[row].items(), result, strict=True):
                cache.put(key, entry)
                unpack_entry(row, kind, entry)
        progress(f"Measuring {corpus.name}", completed, len(missing_keys))
    cache.evict_entries()

    skipped = [errors[row] for row in sorted(errors)]
    if len(skipped) == len(files):
        raise SerError(f"No usable clip in {corpus.name}. {skipped[0]}")
    table = DescriptorTable(
        corpus=corpus.name,
        credit=corpus.credit,
        features=features,
        version=feature_set.version,
        descriptors=feature_set.descriptors,
        clips=corpus.clips.assign(fingerprint=fingerprints),
        values=values[0],
        copies=dict(zip(copies, values[1:], strict=True)),
        skipped=corpus.skipped + skipped,
        corpus_id=corpus.corpus_id,
    )
    return table.take(np.delete(np.arange(len(files)), list(errors))) if errors else table


def _hash_file(path: Path) -> str:
    """Return the SHA-256 of the file at `path`. Raise `AudioError` if it exceeds the size limit."""
    if path.stat().st_size > limits.MAX_UPLOAD_MEGABYTES * 10**6:
        raise AudioError(f"over the limit of {limits.MAX_UPLOAD_MEGABYTES} MB")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _format_cache_key(file_digest: str, feature_set: FeatureSet, kind: str) -> str:
    key = f"{file_digest} {feature_set.name} {feature_set.version} {kind}"
    if kind == _UNAUGMENTED:
        return key
    from ser_core.audio.augmentation import AUGMENTATION_VERSION

    return f"{key} {AUGMENTATION_VERSION}"


def _compute_entries(
    content: bytes, name: str, features: str, kinds: list[str]
) -> list[bytes] | str:
    """Return one cache entry of the file `content` for each of `kinds`, or an error message."""
    from ser_core.audio.augmentation import apply_augmentation
    from ser_core.audio.decoding import decode_audio

    try:
        samples = decode_audio(content, name=name, max_seconds=limits.MAX_CLIP_SECONDS)
    except AudioError as error:
        return str(error)
    feature_set = get_feature_set(features)
    try:
        vectors = [
            feature_set.measure(
                samples if kind == _UNAUGMENTED else apply_augmentation(samples, kind)
            )
            for kind in kinds
        ]
    except AudioError as error:
        return f"{name}: {error}"
    fingerprint = compute_fingerprint(samples).encode()
    return [fingerprint + vector.astype(_ENTRY_DTYPE).tobytes() for vector in vectors]


def _build_precomputed_table(corpus: Corpus, frame: pd.DataFrame) -> DescriptorTable:
    values = frame.to_numpy(np.float32)
    return DescriptorTable(
        corpus=corpus.name,
        credit=corpus.credit,
        features=PRECOMPUTED,
        version=0,
        descriptors=[Descriptor(name, "", "table columns", name) for name in frame],
        clips=corpus.clips.assign(fingerprint=[compute_fingerprint(row) for row in values]),
        values=values,
        skipped=corpus.skipped,
        corpus_id=corpus.corpus_id,
    )
