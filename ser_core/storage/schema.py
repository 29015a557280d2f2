"""The JSON schema of the current format. `docs/storage.md` describes it.

Every document is validated against these records when written and when read. All fields are
required and unknown fields are refused, so a dataclass that drifts from its record cannot be
stored. After a release, changing a record requires a new `FORMAT_VERSION` and a migration.
"""

from typing import Any, Literal

from msgspec import Struct

FORMAT_VERSION = 2

type Array = str  # path of a .npy member of the archive
type Frame = dict[str, list[Any]]  # values by column name


class Record(Struct, forbid_unknown_fields=True):
    """Base class of all records."""


class BoostSettings(Record):
    epsilon: float
    combination_size: int
    combinations: int | None
    most_kept: int | None
    variance_kept: float
    classifiers: list[str]
    folds: int
    racing: bool
    tuning_draws: int
    drop_share: float
    most_iterations: int
    patience: int
    budget: int
    criterion: str
    across_speakers: bool
    prefer_novel: bool
    discount_redundant: bool
    rank_whole_pool: bool


class Recipe(Record):
    name: str
    features: str
    classifier: str
    shrinkage: float | None
    copies: list[str]
    limit: float
    vector: str
    smote: bool
    boosting: BoostSettings | None
    mixing: bool


class RunConfig(Record):
    recipe: Recipe
    protocol: str | None
    seed: int
    robustness: bool
    baseline: bool
    shap: bool


class RunSettings(RunConfig):
    corpus: str
    corpus_id: str
    fingerprint: str
    feature_version: int
    test_corpus: str
    test_corpus_id: str
    test_fingerprint: str
    libraries: dict[str, str]


class Descriptor(Record):
    name: str
    unit: str
    family: str
    meaning: str


class DescriptorTable(Record):
    corpus: str
    credit: str
    features: str
    version: int
    descriptors: list[Descriptor]
    clips: Frame
    values: Array
    copies: dict[str, Array]
    skipped: list[str]
    corpus_id: str


class Selection(Record):
    counts: Array
    edges: Array
    alpha: float
    reached: int
    kept: Array


class Projection(Record):
    combination_indices: Array
    means: Array
    axes: Array
    variances: Array
    counts: Array


class ClassifierScore(Record):
    classifier: str
    scores: dict[str, float]
    folds: int
    iteration: int
    note: str


class Importance(Record):
    classes: Array
    components: Array
    descriptors: Array
    feature_importances: Array
    unit: str
    error: float
    rows: Array
    top_component_indices: Array
    top_component_shap: Array
    top_component_values: Array
    class_names: list[str]
    base_values: Array | None
    outputs: Array | None


class DescriptorShap(Record):
    columns: Array
    values: Array
    feature_values: Array
    unit: str
    error: float


class Iteration(Record):
    number: int
    pool: Array
    dropped: Array
    selection: Selection
    projection: Projection
    leaderboard: list[ClassifierScore]
    best_classifier: str
    validation_score: float
    predicted: Array
    importance: Importance
    evidence: Array | None
    descriptor_shap: DescriptorShap | None


class History(Record):
    validation: str
    validation_rows: Array
    scaled: Array
    scaled_columns: Array
    iterations: list[Iteration]
    best: int
    stop: str
    tuned_params: dict[str, Any]


class BoostingResult(Record):
    history: History
    clips: Frame
    emotions: list[str]
    descriptors: list[Descriptor]


class InputImportance(Record):
    names: list[str]
    values: Array
    unit: str
    error: float


class Run(Record):
    settings: RunSettings
    protocol: str
    credit: str
    emotions: list[str]
    clips: Frame
    probabilities: Array
    notes: list[str]
    skipped: list[str]
    degraded: dict[str, Array]
    with_baseline: Array | None
    selected: list[list[str]]
    boosting: BoostingResult | None
    importance: InputImportance | None


class AffineMap(Record):
    weights: Array
    bias: Array


class ClassifierSnapshot(Record):
    name: str
    params: dict[str, Any]
    seed: int
    inputs: Array
    labels: Array


class Predictor(Record):
    emotions: list[str]
    columns: Array
    mean: Array
    scale: Array
    limit: float
    linear: AffineMap | None
    classifier: ClassifierSnapshot | None
    temperature: float
    input_names: list[str]
    output_layer: AffineMap | None
    label_threshold: float | None


class TrainingReference(Record):
    class_means: Array
    ranges: Array | None
    axes: Array
    training_embeddings: Array
    ood_threshold: float


class SpeakerNorms(Record):
    neutral_mean: Array
    between_variance: Array
    within_variance: Array


class GroupScore(Record):
    recall: dict[str, float]
    precision: dict[str, float]


class CardScore(Record):
    protocol: str
    clip_count: int
    emotion_count: int
    uar: float
    interval: tuple[float, float]
    calibration_error: float
    uar_by_sex: dict[str, float]
    corpus: str
    groups: dict[str, GroupScore]
    statistics: dict[str, float]
    notes: list[str]
    skipped: list[str]


class ModelCard(Record):
    corpus: str
    corpus_id: str
    is_published: bool
    credit: str
    clip_count: int
    speaker_count: int
    scores: list[CardScore]
    notes: list[str]
    skipped: list[str]


class Model(Record):
    recipe: Recipe
    features: str
    version: int
    descriptors: list[Descriptor]
    predictor: Predictor
    fold_predictors: list[Predictor]
    clips: Frame
    reference: TrainingReference
    norms: SpeakerNorms | None
    card: ModelCard
    offset: Array | None
    libraries: dict[str, str]
    name: str


class ExperimentScore(Record):
    condition: str
    classifier: str
    protocol: str
    scores: dict[str, float]
    accuracies: list[float]


class Reproduction(Record):
    paper: str
    corpus_id: str
    clip_count: int
    credit: str
    scores: list[ExperimentScore]
    anova: dict[str, list[str]]


class UploadedCorpus(Record):
    name: str
    table: str
    columns: dict[str, str]


class CorpusSource(Record):
    name: str
    path: str
    allowed_root: str
    columns: dict[str, str]
    built_in: bool
    corpus_id: str


class JobRequest(Record):
    kind: Literal["evaluate", "train", "measure", "download", "encoder", "reproduce"]
    title: str
    source: CorpusSource | None
    config: RunConfig | None
    test: CorpusSource | None
    features: str
    paper: str


class JobStatus(Record):
    state: Literal["running", "finished", "failed", "cancelled", "interrupted"]
    task: str
    completed: int
    total: int


# Kind strings are part of the format and never change.
RECORDS: dict[str, type[Record]] = {
    "run": Run,
    "model": Model,
    "descriptortable": DescriptorTable,
    "boosting": BoostingResult,
    "predictor": Predictor,
    "reproduction": Reproduction,
    "run-settings": RunSettings,
    "corpus": UploadedCorpus,
    "job-request": JobRequest,
    "job-status": JobStatus,
}
