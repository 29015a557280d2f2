"""Feature extraction and experiment dispatch for one paper and one corpus."""

from ser_core.corpora.corpus import Corpus
from ser_core.corpora.layouts import get_layout
from ser_core.errors import SerError
from ser_core.execution import ProgressCallback, no_progress
from ser_core.features.extraction import extract_features
from ser_core.papers.boosting_paper import run_boosting_experiments
from ser_core.papers.fusion_paper import (
    PAPER_AUGMENTATIONS,
    compute_anova_rankings,
    run_fusion_experiments,
)
from ser_core.papers.published import FULL_CLIP_COUNTS, TABLES
from ser_core.papers.results import Reproduction


def list_papers(corpus: Corpus) -> list[str]:
    """Return the ids of the papers that report on `corpus`, or raise `SerError` if none does."""
    papers = dict.fromkeys(table.paper for table in TABLES if table.corpus_id == corpus.corpus_id)
    if not papers:
        corpus_names = ", ".join(get_layout(corpus_id).name for corpus_id in FULL_CLIP_COUNTS)
        raise SerError(f"Neither paper reports on {corpus.name}; they use {corpus_names}")
    return list(papers)


def reproduce_paper(
    paper: str, corpus: Corpus, *, jobs: int = -1, progress: ProgressCallback = no_progress
) -> Reproduction:
    """Run every experiment that a paper reports on a corpus.

    Parameters
    ----------
    paper
        Key of `PAPERS`.
    corpus
        A published corpus with audio, or a subset of one.
    jobs
        Worker count; -1 uses all cores.
    progress
        Receives the progress of feature extraction, then of the experiments.

    Raises
    ------
    SerError
        If `paper` does not report on `corpus`, or `corpus` is too small for its protocols.
    """
    available_papers = list_papers(corpus)
    if paper not in available_papers:
        raise SerError(
            f"The paper {paper!r} does not report on {corpus.name}; choose from "
            f"{', '.join(available_papers)}"
        )
    experiments = [
        (condition_id, classifier)
        for published in TABLES
        if published.paper == paper and published.corpus_id == corpus.corpus_id
        for condition_id, classifier, _ in published.figures
    ]
    if paper == "boosting":
        table = extract_features(corpus, "paper90", jobs=jobs, progress=progress)
        classifiers = list(dict.fromkeys(classifier for _, classifier in experiments))
        scores = run_boosting_experiments(table, classifiers, jobs=jobs, progress=progress)
        anova = {}
    else:
        table = extract_features(
            corpus, "fusion", copies=PAPER_AUGMENTATIONS, jobs=jobs, progress=progress
        )
        scores = run_fusion_experiments(table, experiments, jobs=jobs, progress=progress)
        anova = compute_anova_rankings(table)
    return Reproduction(paper, corpus.corpus_id, len(table.clips), corpus.credit, scores, anova)
