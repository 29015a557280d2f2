"""Operations on corpora: extraction, evaluation, training and reproduction."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ser_core.api.artifacts import RunLike, load_run
from ser_core.corpora.corpus import Corpus
from ser_core.corpora.loading import load_corpus
from ser_core.errors import SerError
from ser_core.evaluation.comparison import RunComparison, compute_significance, find_disagreements
from ser_core.evaluation.protocols import get_boosting_protocol, make_splits
from ser_core.evaluation.run import Run, RunConfig, RunSettings, get_library_versions
from ser_core.execution import ProgressCallback, no_progress
from ser_core.features.table import PRECOMPUTED, DescriptorTable
from ser_core.paths import get_home_directory
from ser_core.recipes.configuration import Recipe
from ser_core.recipes.configuration import recipe as get_recipe
from ser_core.storage.archive import read_artifact
from ser_core.storage.checkpoints import FoldCheckpoints
from ser_core.storage.documents import read_document
from ser_core.storage.sources import CorpusSource

if TYPE_CHECKING:
    import pandas as pd

    from ser_core.boosting.candidates import Candidates
    from ser_core.estimators.reduction import FusionReduction
    from ser_core.papers.results import Reproduction
    from ser_core.recipes.boosting_result import BoostingResult
    from ser_core.recipes.fitting import IterationCallback

CorpusLike = str | Path | Corpus | CorpusSource | DescriptorTable


def describe(
    corpus: CorpusLike,
    features: str = "voice",
    *,
    copies: Sequence[str] = (),
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
) -> DescriptorTable:
    """Extract the descriptors of every clip, through the cache.

    Parameters
    ----------
    corpus
        Path of a directory, archive or table; a loaded `Corpus`; or a `DescriptorTable`.
    features
        Feature set name. Ignored for a table of precomputed features.
    copies
        Augmentations whose copies are extracted too.
    jobs
        Core count; -1 uses all.
    progress
        Called with a task description, the completed count and the total count.

    Returns
    -------
    DescriptorTable
        `values` has shape (n_clips, n_descriptors); `to_frame()` gives a data frame.
    """
    from ser_core.features.extraction import extract_features

    opened = open_corpus(corpus, features, copies)
    if isinstance(opened, Corpus):
        return extract_features(opened, features, copies=copies, jobs=jobs, progress=progress)
    if opened.features not in (features, PRECOMPUTED):
        raise SerError(
            f"This needs the {features} descriptors, and the table has {opened.features}"
        )
    return opened


def run_evaluation(
    corpus: CorpusLike,
    config: RunConfig,
    *,
    test: CorpusLike | None = None,
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
    on_iteration: IterationCallback | None = None,
    checkpoint_directory: Path | None = None,
) -> Run:
    """Run the evaluation that a configuration describes. Every front end ends up here.

    Parameters
    ----------
    corpus, test, jobs, progress, on_iteration
        As for `evaluate`.
    config
        The recipe, protocol, seed and optional analyses.
    checkpoint_directory
        Where fitted folds are saved, and reused from after an interruption.
    """
    from ser_core.evaluation.cross_validation import cross_validate

    table, test_table = _extract_tables(corpus, config, test, jobs, progress)
    checkpoints = None
    if checkpoint_directory:
        checkpoints = FoldCheckpoints(checkpoint_directory, table)
    return cross_validate(
        config,
        table,
        test=test_table,
        jobs=jobs,
        progress=progress,
        on_iteration=on_iteration,
        checkpoints=checkpoints,
    ).run


def evaluate(
    corpus: CorpusLike,
    recipe: str | Recipe = "voice",
    protocol: str | None = None,
    *,
    test: CorpusLike | None = None,
    robustness: bool = False,
    baseline: bool = False,
    shap: bool = False,
    seed: int = 0,
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
    on_iteration: IterationCallback | None = None,
    **settings: Any,
) -> Run:
    """Score a recipe on held-out clips, with every step fitted inside the fold.

    Parameters
    ----------
    corpus, jobs, progress
        As for `describe`.
    recipe
        A recipe or its name.
    protocol
        "loso", "ltso", "speaker-folds:K", "speaker-holdout", "kfold:K" or "holdout". By default,
        unseen speakers if the corpus has several.
    test
        Another corpus to score on, instead of `protocol`.
    robustness, baseline, shap, seed
        See `RunConfig`.
    on_iteration
        Called with the history after each boosting iteration. It does not affect the result.
    **settings
        Changes to the recipe; see `Recipe.with_params`.
    """
    config = RunConfig(get_recipe(recipe, **settings), protocol, seed, robustness, baseline, shap)
    return run_evaluation(
        corpus, config, test=test, jobs=jobs, progress=progress, on_iteration=on_iteration
    )


def boost(
    corpus: CorpusLike,
    recipe: str | Recipe = "boosting",
    protocol: str | None = None,
    *,
    seed: int = 0,
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
    on_iteration: IterationCallback | None = None,
    **settings: Any,
) -> Run:
    """Run the boosting loop and score it. The run's `boosting` holds every iteration.

    Parameters
    ----------
    corpus, recipe, seed, jobs, progress, on_iteration, **settings
        As for `evaluate`. A recipe without boosting gets the paper's loop.
    protocol
        As for `evaluate`, with a faster default: five folds of speakers, or one held-out fifth
        when classifiers are compared.
    """
    config = RunConfig(get_recipe(recipe, **settings | {"boost": True}), protocol, seed)
    features = config.recipe.features
    table = describe(corpus, features, copies=config.recipe.copies, jobs=jobs, progress=progress)
    config = replace(config, protocol=protocol or get_boosting_protocol(table.clips, config.recipe))
    return run_evaluation(table, config, jobs=jobs, progress=progress, on_iteration=on_iteration)


def repeat_run(
    settings: RunSettings | str | Path,
    corpus: CorpusLike,
    *,
    test: CorpusLike | None = None,
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
) -> Run:
    """Repeat a run, after checking that the recordings, labels and descriptors are the same.

    Parameters
    ----------
    settings
        A run's `settings`, or the path of a settings file.
    corpus, test, jobs, progress
        As for `evaluate`. `test` is required exactly if the run had a test corpus.
    """
    if not isinstance(settings, RunSettings):
        settings = read_document(Path(settings), RunSettings)
    if bool(settings.test_corpus) != (test is not None):
        raise SerError(
            "Give --test if, and only if, the run had a test corpus "
            f"({settings.test_corpus or 'it had none'})"
        )
    config = replace(settings, protocol=None) if settings.test_corpus else settings
    table, test_table = _extract_tables(corpus, config, test, jobs, progress)
    test_fingerprint = test_table.fingerprint if test_table else ""
    if (table.fingerprint, test_fingerprint) != (settings.fingerprint, settings.test_fingerprint):
        raise SerError(
            f"These are not the recordings and labels of {settings.corpus} that the run had"
        )
    if table.version != settings.feature_version:
        raise SerError(
            f"The run had version {settings.feature_version} of the descriptors; this release "
            f"has {table.version}"
        )
    return run_evaluation(table, config, test=test_table, jobs=jobs, progress=progress)


def list_library_changes(settings: RunSettings) -> list[str]:
    """Return a warning for each library whose version differs from that in `settings`."""
    return [
        f"{name} is {version} here and was {settings.libraries[name]}; figures may differ a little"
        for name, version in get_library_versions().items()
        if settings.libraries.get(name, version) != version
    ]


def compare_runs(first: RunLike, second: RunLike) -> RunComparison:
    """Test whether two runs differ in accuracy, and list the clips on which they disagree.

    Parameters
    ----------
    first, second
        Runs, or their paths, ids or names. Differences are `first` minus `second`.
    """
    runs = load_run(first), load_run(second)
    return RunComparison(compute_significance(*runs), find_disagreements(*runs))


def preview_boosting(table: DescriptorTable, config: RunConfig) -> Candidates:
    """Return the combinations that `preview_iteration` draws on `table` for `config`.

    They equal those of a run's first iteration, unless the preview limits its clips or draws.
    """
    from ser_core.recipes import preview

    return preview.preview_candidates(config.recipe, _select_rows(table, config), config.seed)


def preview_iteration(table: DescriptorTable, config: RunConfig) -> BoostingResult:
    """Run only the first iteration of `config` on `table`, in bounded time and memory.

    `history.validation` names the protocol of the score and any limits that applied.

    Raises
    ------
    SerError
        If no combination reaches α. The message gives the largest usable ε.
    """
    from ser_core.recipes import preview

    return preview.preview_iteration(config.recipe, _select_rows(table, config), config.seed)


def compute_epsilon_curve(table: DescriptorTable, config: RunConfig) -> pd.DataFrame:
    """Run `preview_iteration` on `table` at about nine ε, whatever the ε of `config`.

    Returns
    -------
    DataFrame
        `epsilon` in ascending order, from keeping all combinations to keeping one;
        `combinations_kept`; `descriptors_used` in those; `descriptors_kept` for the next
        iteration; and `validation_score`, a UAR in [0, 1].
    """
    from ser_core.recipes import preview

    return preview.compute_epsilon_curve(config.recipe, _select_rows(table, config), config.seed)


def _select_rows(table: DescriptorTable, config: RunConfig) -> DescriptorTable:
    """Return the rows of `table` whose boosting history a run of `config` keeps."""
    from ser_core.evaluation.cross_validation import select_history_table

    return select_history_table(table, make_splits(table.clips, config.protocol, config.seed))


def fit_fusion_reduction(table: DescriptorTable) -> FusionReduction:
    """Fit the fusion paper's reduction on all of `table`, for display only."""
    from ser_core.recipes.pipeline import build_preprocessor

    if table.features == PRECOMPUTED:
        raise SerError(
            f"{table.corpus} is a table of features, and the fusion vectors are made from audio"
        )
    preprocessor = build_preprocessor(get_recipe("fusion-paper"), table)
    return preprocessor.fit(table.values, table.clips["emotion"])["fuse"]


def reproduce_papers(
    corpus: str | Path | Corpus | CorpusSource,
    papers: Sequence[str] | None = None,
    *,
    directory: Path | None = None,
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
) -> list[Reproduction]:
    """Rerun the papers' experiments on one of their corpora, and store the results.

    Parameters
    ----------
    corpus, jobs, progress
        As for `describe`.
    papers
        "boosting", "fusion" or both; by default those that report on `corpus`.
    directory
        The workspace to store them in; by default `SER_HOME`.
    """
    from ser_core.papers.reproduce import list_papers, reproduce_paper
    from ser_core.storage.reproductions import save_reproduction

    loaded = resolve_corpus(corpus)
    reproductions = []
    for paper in papers or list_papers(loaded):
        reproductions.append(reproduce_paper(paper, loaded, jobs=jobs, progress=progress))
        save_reproduction(reproductions[-1], directory or get_home_directory())
    return reproductions


def resolve_corpus(corpus: str | Path | Corpus | CorpusSource) -> Corpus:
    """List the clips of `corpus`, unless it is loaded already."""
    if isinstance(corpus, CorpusSource):
        return corpus.load_corpus()
    return corpus if isinstance(corpus, Corpus) else load_corpus(corpus)


def open_corpus(
    corpus: CorpusLike, features: str, copies: Sequence[str]
) -> Corpus | DescriptorTable:
    """Resolve `corpus` without reading audio: to a shipped table if one serves, else its clips."""
    if isinstance(corpus, DescriptorTable):
        return corpus
    if isinstance(corpus, CorpusSource) and (
        path := corpus.get_shipped_table_path(features, copies)
    ):
        return read_artifact(path, DescriptorTable)
    return resolve_corpus(corpus)


def _extract_tables(
    corpus: CorpusLike,
    config: RunConfig,
    test: CorpusLike | None,
    jobs: int,
    progress: ProgressCallback,
) -> tuple[DescriptorTable, DescriptorTable | None]:
    """Validate `config` against the corpora, then extract the tables that it needs."""
    from ser_core.audio.degradation import TEST_DEGRADATIONS

    config.validate()
    if test is not None and config.protocol:
        raise SerError("Give a protocol or a test corpus, not both")
    features = config.recipe.features
    degradations = tuple(TEST_DEGRADATIONS) if config.robustness else ()
    train_copies = config.recipe.copies + (degradations if test is None else ())
    corpus = open_corpus(corpus, features, train_copies)
    if test is None:
        if isinstance(corpus, Corpus):  # Fail before extraction if the protocol cannot work.
            make_splits(corpus.clips.assign(fingerprint=corpus.clips.index), config.protocol)
    else:
        test = open_corpus(test, features, degradations)
    scored = corpus if test is None else test
    if isinstance(scored, Corpus):
        can_degrade = scored.values is None
    else:
        can_degrade = set(degradations) <= set(scored.copies)
    if config.robustness and not can_degrade:
        raise SerError("robustness needs the audio to degrade, and this is a table of descriptors")
    table = describe(corpus, features, copies=train_copies, jobs=jobs, progress=progress)
    if test is None:
        return table, None
    return table, describe(test, features, copies=degradations, jobs=jobs, progress=progress)
