"""Migration from format 1 to 2. Unknown fields are left in place for the schema to refuse."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import numpy as np

Document = dict[str, Any]
Arrays = dict[str, np.ndarray]

# Format 1 had no identifiers: it recorded these display names and credit prefixes.
_CORPUS_IDS = {
    "EMO-DB": "emodb",
    "RAVDESS": "ravdess",
    "TESS": "tess",
    "SAVEE": "savee",
    "CREMA-D": "crema-d",
}
_DEGRADATION_IDS = {
    "Fan noise: 30 dB SNR": "fan-30db",
    "Fan noise: 20 dB SNR": "fan-20db",
    "Fan noise: 10 dB SNR": "fan-10db",
    "Reverberation: 0.25 s": "reverb-250ms",
    "Reverberation: 0.5 s": "reverb-500ms",
    "Reverberation: 0.8 s": "reverb-800ms",
    "Codec: AAC 24 kbit/s": "aac-24k",
    "Codec: Opus 10 kbit/s": "opus-10k",
    "Codec: µ-law 8 kHz": "mulaw-8k",
    "Ordinary room: echo, fan, 200 Hz cut": "ordinary-room",
}


def _rename_fields(document: Document, **new_names: str) -> None:
    for old_name, new_name in new_names.items():
        document[new_name] = document.pop(old_name)


def _find_corpus_ids(credit: str) -> list[str]:
    """Return the corpora that `credit` names, in order: training first, then test."""
    names = [name for name in _CORPUS_IDS if f"{name}: " in credit]
    return [_CORPUS_IDS[name] for name in sorted(names, key=credit.index)]


def _find_corpus_id(credit: str) -> str:
    return next(iter(_find_corpus_ids(credit)), "")


def _add_recording_ids(clips: Document, corpus_id: str) -> None:
    def format_id(file: str, speaker: str) -> str:
        stem = PurePosixPath(file).stem
        if corpus_id == "savee" and "_" not in stem:
            stem = f"{speaker}_{stem}"
        return f"{corpus_id}/{stem.lower()}" if corpus_id else ""

    clips["recording_id"] = list(map(format_id, clips["file"], clips["speaker"], strict=True))


def _replace_degradation_keys(values: Document) -> Document:
    return {_DEGRADATION_IDS.get(key, key): value for key, value in values.items()}


def _migrate_recipe(recipe: Document) -> None:
    recipe["shrinkage"] = recipe["shrinkage"] or None  # 0 selected the automatic value
    recipe["mixing"] = False
    if recipe["boosting"]:
        recipe["boosting"]["rank_whole_pool"] = False


def _migrate_settings(settings: Document, arrays: Arrays) -> None:
    _migrate_recipe(settings["recipe"])
    settings.update(robustness=False, baseline=False, shap=False, corpus_id="", test_corpus_id="")


def _migrate_table(table: Document, arrays: Arrays) -> None:
    table["corpus_id"] = _find_corpus_id(table["credit"])
    table["copies"] = _replace_degradation_keys(table["copies"])
    _add_recording_ids(table["clips"], table["corpus_id"])


def _migrate_boosting(boosting: Document, arrays: Arrays, corpus_id: str = "") -> None:
    _add_recording_ids(boosting["clips"], corpus_id)
    _rename_fields(boosting["history"], tuned="tuned_params")
    for iteration in boosting["history"]["iterations"]:
        _rename_fields(iteration, winner="best_classifier")
        iteration.update(evidence=None, descriptor_shap=None)
        _rename_fields(iteration["projection"], members="combination_indices", centres="means")
        _rename_fields(
            iteration["importance"],
            worth="feature_importances",
            swarm="top_component_indices",
            swarm_shap="top_component_shap",
            swarm_values="top_component_values",
        )
        classes = arrays[iteration["importance"]["classes"]]
        class_names = [boosting["emotions"][index] for index in classes]
        iteration["importance"].update(class_names=class_names, base_values=None, outputs=None)


def _migrate_run(run: Document, arrays: Arrays) -> None:
    settings = run["settings"]
    _migrate_settings(settings, arrays)
    settings["robustness"] = bool(run["degraded"])
    settings["baseline"] = run["with_baseline"] is not None
    settings["shap"] = run["importance"] is not None
    corpus_ids = _find_corpus_ids(run["credit"])
    if not settings["test_corpus"]:
        settings["corpus_id"] = _find_corpus_id(run["credit"])
    elif len(corpus_ids) == 2:
        settings["corpus_id"], settings["test_corpus_id"] = corpus_ids
    else:  # A single credit may belong to either corpus.
        for role in ("corpus", "test_corpus"):
            if (corpus_id := _CORPUS_IDS.get(settings[role])) in corpus_ids:
                settings[f"{role}_id"] = corpus_id
    scored_role = "test_corpus_id" if settings["test_corpus"] else "corpus_id"
    _add_recording_ids(run["clips"], settings[scored_role])
    run["degraded"] = _replace_degradation_keys(run["degraded"])
    if run["boosting"]:
        _migrate_boosting(run["boosting"], arrays, settings["corpus_id"])


def _migrate_predictor(predictor: Document, arrays: Arrays) -> None:
    _rename_fields(predictor, centre="mean", head="classifier", head_inputs="input_names")
    predictor.update(output_layer=None, label_threshold=None)
    if not (classifier := predictor["classifier"]):
        return
    _rename_fields(classifier, classes="labels", tuned="params")
    if classifier.pop("smote"):  # Format 2 stores the rows after oversampling.
        from ser_core.estimators.adapter import build_classifier_steps

        steps = dict(build_classifier_steps(classifier["name"], {}, classifier["seed"], True))
        inputs_key = classifier["inputs"]
        labels_key = classifier["labels"]
        arrays[inputs_key], arrays[labels_key] = steps["smote"].fit_resample(
            arrays[inputs_key], arrays[labels_key]
        )


def _migrate_model(model: Document, arrays: Arrays) -> None:
    _migrate_recipe(model["recipe"])
    _rename_fields(model, stand_ins="fold_predictors")
    for predictor in (model["predictor"], *model["fold_predictors"]):
        _migrate_predictor(predictor, arrays)
    _rename_fields(
        model["reference"],
        typical="class_means",
        landmarks="training_embeddings",
        farthest="ood_threshold",
    )
    if model["norms"]:
        _rename_fields(
            model["norms"],
            neutral="neutral_mean",
            between="between_variance",
            within="within_variance",
        )
    card = model["card"]
    _rename_fields(card, clips="clip_count", speakers="speaker_count")
    card.update(corpus_id=_find_corpus_id(card["credit"]), skipped=[])
    card["is_published"] = bool(card["credit"])
    for score in card["scores"]:
        _rename_fields(score, clips="clip_count", emotions="emotion_count")
        score.update(corpus="", groups={}, statistics={}, notes=[], skipped=[])
    _add_recording_ids(model["clips"], card["corpus_id"])
    model.update(libraries={}, name="")


def _migrate_reproduction(reproduction: Document, arrays: Arrays) -> None:
    _rename_fields(reproduction, clips="clip_count", figures="scores")
    reproduction["corpus_id"] = _CORPUS_IDS[reproduction.pop("corpus")]
    for score in reproduction["scores"]:
        score["condition"] = score["condition"].replace(", ", "/")


def _migrate_job_request(request: Document, arrays: Arrays) -> None:
    for source in filter(None, (request["source"], request["test"])):
        _rename_fields(source, confine="allowed_root")
        is_published = source["built_in"] or request["kind"] == "download"
        source["corpus_id"] = _CORPUS_IDS[source["name"]] if is_published else ""
    config = {
        name: request.pop(name) for name in ("recipe", "protocol", "seed", "robustness", "baseline")
    }
    del request["history"]  # A boosting run now always has its history.
    request.update(config=None, features="")
    if request["kind"] == "measure":
        request["features"] = config["recipe"]["features"]
    elif config["recipe"]:
        _migrate_recipe(config["recipe"])
        shap = request["kind"] == "evaluate" and config["recipe"]["features"] != "neural"
        request["config"] = config | {"shap": shap}


def _migrate_job_status(status: Document, arrays: Arrays) -> None:
    _rename_fields(status, done="completed")


MIGRATIONS: dict[str, Callable[[Document, Arrays], None]] = {
    "run": _migrate_run,
    "model": _migrate_model,
    "descriptortable": _migrate_table,
    "boosting": _migrate_boosting,
    "predictor": _migrate_predictor,
    "reproduction": _migrate_reproduction,
    "run-settings": _migrate_settings,
    "job-request": _migrate_job_request,
    "job-status": _migrate_job_status,
}
