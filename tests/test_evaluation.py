from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sklearn_metrics

import ser_core as ser
from ser_core.evaluation import metrics
from ser_core.evaluation.cross_validation import cross_validate
from ser_core.evaluation.protocols import make_splits
from ser_core.storage.sources import BUILT_IN_SOURCE
from tests.synthetic_data import make_table

TABLE = make_table()
TWO_EMOTION_TABLE = make_table(emotions=("angry", "sad"))
FAST_BOOSTING = {"classifiers": ("lda", "knn"), "folds": 3, "most_iterations": 3}


def assign_columns(table, **columns):
    return replace(table, clips=table.clips.assign(**columns))


def add_noisy_copy(table):
    noise = np.random.default_rng(0).normal(0, 0.01, table.values.shape).astype(np.float32)
    return replace(table, copies={"noise": table.values * (1 + noise)})


def list_test_speakers(clips, protocol):
    splits = make_splits(clips, protocol).splits
    return [sorted(set(clips["speaker"].iloc[test_rows])) for _, test_rows in splits]


@pytest.mark.parametrize(
    ("recipe", "features", "settings"),
    [
        ("boosting-paper", "paper90", FAST_BOOSTING),
        ("boosting", "voice", {"folds": 3}),
        ("fusion-paper", "fusion", {}),
        ("voice", "voice", {"copies": ()}),
    ],
)
def test_shuffled_labels_score_at_chance(recipe, features, settings):
    table = ser.describe(BUILT_IN_SOURCE, features)
    labels = np.random.default_rng(0).permutation(table.clips["emotion"].to_numpy())
    assert ser.evaluate(table, recipe, "speaker-folds:2", jobs=1, **settings).scores["uar"] > 0.38
    shuffled = assign_columns(table, emotion=labels)
    run = ser.evaluate(shuffled, recipe, "speaker-folds:2", jobs=1, **settings)
    assert run.scores["uar"] == pytest.approx(1 / 7, abs=0.05)
    for iteration in run.boosting.history.iterations if run.boosting else []:
        assert iteration.validation_score < 1 / 7 + 0.06


@pytest.mark.parametrize(
    ("recipe", "features", "settings"),
    [
        ("voice", "paper90", {}),
        ("boosting", "paper90", {"folds": 2, "combinations": 100}),
        ("fusion-paper", "fusion", {}),
        ("fusion-paper", "fusion", FAST_BOOSTING | {"boost": True, "most_iterations": 2}),
    ],
    ids=["voice", "boosting", "fusion", "fusion with boosting"],
)
def test_test_clips_and_their_copies_do_not_affect_the_fold_model(recipe, features, settings):
    table = add_noisy_copy(ser.describe(BUILT_IN_SOURCE, features).take(np.arange(0, 535, 3)))
    recipe = ser.recipe(recipe, features=features, copies=["noise"], **settings)
    config = ser.RunConfig(recipe, "speaker-folds:2")
    is_test = np.isin(
        np.arange(len(table.clips)), make_splits(table.clips, config.protocol).splits[0][1]
    )

    def corrupt_rows(values, mask):
        return np.where(mask[:, None], 50 - 3 * values, values)

    def predict_with_first_fold(training_table):
        result = cross_validate(config, training_table, keep_history=False, jobs=1)
        return result.predictors[0].predict_proba(table.values)

    test_corrupted = replace(
        assign_columns(
            table,
            emotion=table.clips["emotion"].mask(
                is_test, table.clips["emotion"].shift(1, fill_value="sad")
            ),
        ),
        values=corrupt_rows(table.values, is_test),
        copies={"noise": corrupt_rows(table.copies["noise"], is_test)},
    )
    expected = predict_with_first_fold(table)
    np.testing.assert_array_equal(predict_with_first_fold(test_corrupted), expected)
    # Control: the copies of training clips do reach the model.
    train_corrupted = replace(table, copies={"noise": corrupt_rows(table.values, ~is_test)})
    assert not np.allclose(predict_with_first_fold(train_corrupted), expected)


def test_protocols_split_as_documented():
    clips = ser.describe(BUILT_IN_SOURCE, "paper90").clips
    assert make_splits(clips).protocol == "loso"
    pairs = [["03", "08"], ["09", "10"], ["11", "13"], ["12", "14"], ["15", "16"]]
    assert list_test_speakers(clips, "ltso") == pairs
    unpadded = clips.assign(speaker=clips["speaker"].astype(int).astype(str))
    assert list_test_speakers(unpadded, "speaker-folds:2")[0] == ["10", "11", "3", "8", "9"]
    assert len(make_splits(clips, "holdout").splits[0][1]) == 107
    test_rows = np.concatenate([rows for _, rows in make_splits(clips, "kfold:7").splits])
    assert sorted(test_rows) == list(range(535))


@pytest.mark.parametrize("protocol", ["loso", "kfold:4", "holdout"])
def test_identical_recordings_never_straddle_a_split(protocol):
    noise = make_table(signal=0)
    speakers = np.r_[noise.clips["speaker"], np.roll(noise.clips["speaker"], 18)]
    duplicated = assign_columns(noise.take(np.tile(np.arange(108), 2)), speaker=speakers)
    fingerprints = duplicated.clips["fingerprint"].to_numpy()
    for train_rows, test_rows in make_splits(duplicated.clips, protocol).splits:
        assert not set(fingerprints[train_rows]) & set(fingerprints[test_rows])
    run = ser.evaluate(duplicated, "voice", protocol, classifier="decision-tree")
    assert run.scores["accuracy"] < 0.6
    assert "108 of the clips repeat" in run.notes[0]


def test_augmented_copies_stay_in_the_fold_of_their_clip():
    table = replace(add_noisy_copy(make_table(signal=0)), features="voice")
    settings = FAST_BOOSTING | {"classifiers": ["decision-tree"], "copies": ["noise"]}
    run = ser.boost(table, "boosting-paper", "kfold:3", features="voice", jobs=1, **settings)
    assert run.scores["uar"] < 0.5
    assert max(iteration.validation_score for iteration in run.boosting.history.iterations) < 0.5


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (assign_columns(TABLE, speaker=""), {"protocol": "loso"}, "no speaker ids"),
        (TABLE, {"protocol": "speaker-folds:7"}, "at least 7 speakers"),
        (TABLE, {"protocol": "kfold:200"}, "200 different clips"),
        (TABLE, {"protocol": "kfold:1"}, "at least 2 folds"),
        (TABLE, {"protocol": "random"}, "Unknown protocol"),
        (assign_columns(TABLE, emotion="sad"), {}, "too few clips or emotions"),
        (
            assign_columns(TWO_EMOTION_TABLE, speaker=TWO_EMOTION_TABLE.clips["emotion"]),
            {},
            "each speaker has only one emotion",
        ),
        (TABLE, {"robustness": True}, "robustness needs the audio"),
        (TABLE, {"robustness": True, "test": TWO_EMOTION_TABLE}, "robustness needs the audio"),
        (TABLE, {"protocol": "loso", "test": TWO_EMOTION_TABLE}, "not both"),
        (TABLE, {"test": TABLE}, "in the test corpus too"),
        (TABLE, {"seed": -1}, "seed must be"),
    ],
)
def test_impossible_configuration_names_the_cause(table, options, cause):
    with pytest.raises(ser.SerError, match=cause):
        ser.evaluate(table, "voice", **options)


@pytest.mark.parametrize("recipe", ["voice", "boosting", "fusion-paper"])
def test_singleton_class_gives_valid_probabilities_and_warnings(recipe):
    table = assign_columns(TABLE, emotion=["bored", *TABLE.clips["emotion"][1:]])
    run = ser.evaluate(table, recipe, "speaker-folds:3", jobs=1)
    assert run.probabilities[0, run.emotions.index("bored")] == 0
    assert run.probabilities.sum(axis=1) == pytest.approx(1)
    assert "nothing to learn bored" in run.notes[0]
    assert "only one speaker has bored" in run.notes[1]


def test_missing_speakers_are_reported():
    run = ser.evaluate(assign_columns(TABLE, speaker=""))
    assert run.protocol.startswith("known speakers")
    assert "Without speaker ids" in run.notes[0]


def test_test_corpus_is_scored_on_the_shared_emotions():
    run = ser.evaluate(TABLE, test=make_table(emotions=("angry", "happy", "calm"), seed=1))
    assert (run.emotions, len(run.clips)) == (["angry", "happy"], 72)
    assert run.scores["uar"] > 0.7


def test_scores_equal_scikit_learn_and_lie_within_their_intervals():
    run = ser.evaluate(TABLE.take(np.arange(3, 100)))
    labels = run.y_true, run.predicted
    assert run.scores["accuracy"] == pytest.approx(sklearn_metrics.accuracy_score(*labels))
    assert run.scores["uar"] == pytest.approx(sklearn_metrics.balanced_accuracy_score(*labels))
    assert run.scores["f1"] == pytest.approx(sklearn_metrics.f1_score(*labels, average="macro"))
    for metric, (low, high) in metrics.compute_intervals(run).items():
        assert low < run.scores[metric] < high
    assert metrics.score_by_group(run, "sex")["clips"].sum() == 97
    full_coverage_accuracy = metrics.compute_coverage_curve(run)["accuracy"].iloc[-1]
    assert full_coverage_accuracy == pytest.approx(run.scores["accuracy"])


def test_speaker_baseline_removes_a_speaker_offset_and_is_not_scored():
    table = make_table(emotions=("angry", "neutral", "sad"), columns=3, signal=3, speakers=8)
    offsets = np.random.default_rng(1).normal(0, 3, (8, 3)).astype(np.float32)
    shifted = replace(table, values=table.values + np.repeat(offsets, 18, axis=0))
    gain = metrics.compute_baseline_gain(ser.evaluate(shifted, baseline=True, limit=9.0))
    assert gain["clips"] == 8 * 15
    assert gain["with"] > gain["without"] + 0.15


def test_compare_runs():
    lda, dummy = (ser.evaluate(TABLE, classifier=name) for name in ("lda", "dummy"))
    comparison = ser.compare_runs(lda, dummy)
    unpaired, corrected = comparison.tests
    fold_scores = [metrics.score_by_group(run, "fold")["accuracy"] for run in (lda, dummy)]
    assert unpaired.p == pytest.approx(stats.ttest_ind(*fold_scores).pvalue)
    assert stats.ttest_rel(*fold_scores).pvalue < corrected.p < 0.05
    assert len(comparison.disagreements) == (lda.predicted != dummy.predicted).sum()
    assert ser.compare_runs(lda, lda).tests[1].p == 1
    holdout = ser.evaluate(TABLE, protocol="holdout")
    assert ser.compare_runs(lda, holdout).tests[0].name.startswith("McNemar")


def test_informative_descriptors_are_the_most_stable():
    table = make_table(columns=60, signal=2.5)
    runs = [
        ser.evaluate(table, "boosting", "speaker-folds:3", seed=seed, jobs=1, budget=10)
        for seed in (0, 1)
    ]
    assert set(metrics.compute_stability(runs)["descriptor"][:3]) == {"d0", "d1", "d2"}
