"""The papers' experiments, and the tables that report them."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

from ser_core import api
from ser_core.corpora.corpus import Corpus
from ser_core.errors import SerError
from ser_core.papers.boosting_paper import run_boosting_experiments
from ser_core.papers.fusion_paper import (
    PAPER_AUGMENTATIONS,
    compute_anova_rankings,
    run_fusion_experiments,
)
from ser_core.papers.leak_demo import score_random_labels
from ser_core.papers.published import AFTER, BEFORE, FusionCondition, get_fusion_condition
from ser_core.papers.reproduce import list_papers, reproduce_paper
from ser_core.papers.results import (
    LEAKY,
    SPEAKER_DEPENDENT,
    SPEAKER_INDEPENDENT,
    build_result_tables,
)
from ser_core.storage.reproductions import load_largest_reproduction
from ser_core.storage.sources import BUILT_IN_SOURCE
from tests.synthetic_data import make_table


def test_fusion_condition_is_looked_up_by_id_not_title():
    condition = get_fusion_condition("f(r)/augmented/kfold:10")
    assert condition == FusionCondition("f(r)", augmented=True, protocol="kfold:10")
    assert condition.title == "f(r), augmented, kfold:10"
    with pytest.raises(SerError, match="has no condition"):
        get_fusion_condition(condition.title)


def test_papers_are_selected_by_corpus_id(tmp_path):
    corpus = Corpus("EMO-DB", tmp_path, pd.DataFrame(), format_description="")
    with pytest.raises(SerError, match="Neither paper reports on EMO-DB"):
        list_papers(corpus)
    assert list_papers(replace(corpus, name="renamed", corpus_id="emodb")) == ["boosting", "fusion"]
    with pytest.raises(SerError, match=r"'fusion' does not report on .*; choose from boosting$"):
        reproduce_paper("fusion", replace(corpus, corpus_id="tess"))


def test_augmented_copies_inflate_only_the_leaky_score():
    noise = make_table(signal=0, speakers=3)
    table = replace(noise, copies=dict.fromkeys(PAPER_AUGMENTATIONS, noise.values + 0.01))
    scores = run_fusion_experiments(table, [("f/augmented/kfold:5", "svm")], jobs=1)
    accuracy = {score.protocol: score.scores["accuracy"] for score in scores}
    assert accuracy[LEAKY] > 95
    assert accuracy[SPEAKER_DEPENDENT] < 50
    assert accuracy[SPEAKER_INDEPENDENT] < 50


def test_boosting_experiments_cover_every_condition_classifier_and_protocol():
    table = make_table(signal=3, speakers=2, takes=12, columns=12)
    classifiers = ["lda", "dummy"]
    scores = run_boosting_experiments(table, classifiers, seed_count=2, jobs=1)
    keys = [(score.condition, score.classifier, score.protocol) for score in scores]
    assert sorted(keys) == sorted(
        product([BEFORE, AFTER], classifiers, [LEAKY, SPEAKER_DEPENDENT, SPEAKER_INDEPENDENT])
    )
    for score in scores:
        assert (score.scores["accuracy"] > 70) == (score.classifier == "lda")


def test_recomputed_fusion_results_match_the_shipped_reproduction(home):
    experiment = ("f(r)/basic/loso", "svm")
    table = api.describe(BUILT_IN_SOURCE, "fusion")
    shipped = load_largest_reproduction("fusion", "emodb", home)
    expected = {
        score.protocol: score.scores["accuracy"]
        for score in shipped.scores
        if (score.condition, score.classifier) == experiment
    }
    actual = {
        score.protocol: score.scores["accuracy"]
        for score in run_fusion_experiments(table, [experiment], jobs=1)
    }
    assert actual == pytest.approx(expected, abs=0.5)
    assert compute_anova_rankings(table) == shipped.anova


def test_result_tables_have_unique_names_and_share_ids_across_metrics(home):
    tables = list(
        build_result_tables(
            "boosting", lambda paper, corpus_id: load_largest_reproduction(paper, corpus_id, home)
        )
    )
    table_ids = {table.name: table.table_id for table in tables}
    assert len(table_ids) == len(tables)
    assert table_ids["boosting-table5-accuracy"] == table_ids["boosting-table5-f1"] == "table5"
    assert table_ids["boosting-gain-emo-db"] == "gain-emodb"


def test_exported_tables_flag_leakage_and_missing_corpora(run_cli, home, tmp_path):
    output_directory = tmp_path / "tables"
    _, (output,), _ = run_cli("reproduce", "--out", output_directory)
    captions = {table["name"]: table["caption"] for table in output["tables"]}
    assert "Full TESS is not run. Ours: 700 of its 2800" in captions["boosting-table3-accuracy"]
    for name, suffix in product(captions, [".csv", ".tex"]):
        assert "LEAKY" in (output_directory / f"{name}{suffix}").read_text("utf-8")

    savee_table = pd.read_csv(output_directory / "boosting-table9-f1.csv")
    assert savee_table.iloc[0].tolist() == ["Extra Trees", 85.5, "not run", "not run", "not run"]
    emodb_table = pd.read_csv(output_directory / "boosting-table5-accuracy.csv")
    assert len(emodb_table.dropna()) == 14
    fusion_table = pd.read_csv(output_directory / "fusion-table3-accuracy.csv")
    assert fusion_table["Setting"][0] == "f, basic, holdout"


@pytest.mark.filterwarnings("error")
def test_feature_selection_on_all_rows_exceeds_chance_on_random_labels():
    values = np.random.default_rng(0).normal(size=(99, 900))
    values[:, 0] = 1  # A constant column has no F-ratio, and must not cause a warning.
    assert score_random_labels(values, 40, 20, leaky=True) > 0.8
    assert score_random_labels(values, 40, 20, leaky=False) < 0.6
