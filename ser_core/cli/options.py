"""Arguments and options that several commands share.

A single option is an `Annotated` alias. Options that are used together form an option group: a
dataclass that a command takes as one parameter, and that `expand_option_groups` flattens for Typer.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, is_dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ser_core.cli.terminal import print_fallback_warnings, print_message, show_progress
from ser_core.errors import SerError
from ser_core.features import SET_NAMES

if TYPE_CHECKING:
    from ser_core.corpora.corpus import Corpus
    from ser_core.execution import ProgressCallback
    from ser_core.inference.model import Model
    from ser_core.recipes.configuration import Recipe

MAX_SEED = 2**31 - 1
MODEL_HELP = "A path, or a name such as neural, clinical or voice"
CORPUS_HELP = "A directory, an archive, a label table or a table of features."


def _parse_seed(value: str | int) -> int:
    """Convert `value` to a seed in [0, `MAX_SEED`]."""
    if not (str(value).isdecimal() and int(value) <= MAX_SEED):
        raise typer.BadParameter(f"give a whole number from 0 to {MAX_SEED}")
    return int(value)


def _split_names(text: str) -> tuple[str, ...]:
    """Split comma-separated `text`; "none" gives an empty tuple."""
    names = (name.strip() for name in text.split(","))
    return tuple(name for name in names if name not in ("", "none"))


if TYPE_CHECKING:
    FeatureSetName = str
else:
    FeatureSetName = Literal[SET_NAMES]

CorpusArgument = Annotated[str, typer.Argument(metavar="CORPUS", help=CORPUS_HELP)]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
JobsOption = Annotated[
    int,
    typer.Option("--jobs", metavar="N", show_default=False, help="Cores to use (default: all)."),
]
ProtocolOption = Annotated[
    str | None,
    typer.Option(
        "--protocol",
        metavar="NAME",
        help=(
            "loso, ltso, speaker-folds:K, speaker-holdout, kfold:K or holdout (default: unseen "
            "speakers)."
        ),
    ),
]
SeedOption = Annotated[
    int, typer.Option("--seed", metavar="N", parser=_parse_seed, help="Random seed.")
]
HiddenSeedOption = Annotated[int, typer.Option("--seed", parser=_parse_seed, hidden=True)]


@dataclass(frozen=True)
class CorpusOptions:
    """How a corpus is loaded, and where it is processed."""

    columns: Annotated[
        tuple[str, ...],
        typer.Option(
            "--column",
            metavar="ROLE=HEADER",
            help="A table's column for file, emotion, speaker or sex; may be repeated.",
        ),
    ] = ()
    jobs: JobsOption = -1
    scheduler: Annotated[
        str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None

    def load_corpus(self, path: str) -> Corpus:
        """Load the corpus at `path`, and print its detected format on standard error."""
        from ser_core.corpora.corpus import CLIP_COLUMNS
        from ser_core.corpora.loading import load_corpus

        headers = {}
        for assignment in self.columns:
            role, _, header = assignment.partition("=")
            if role not in CLIP_COLUMNS:
                raise SerError(f"--column takes {', '.join(CLIP_COLUMNS)}, not {role!r}")
            headers[role] = header
        corpus = load_corpus(path, columns=headers)
        emotions = ", ".join(sorted(set(corpus.clips["emotion"])))
        print_message(f"{corpus.format_description}: {len(corpus.clips)} clips of {emotions}")
        return corpus

    @contextmanager
    def start_execution(self) -> Iterator[ProgressCallback]:
        """Connect to the `scheduler`, if any, and yield a callback that displays progress."""
        from ser_core.execution import cluster

        with cluster(self.scheduler), show_progress() as progress:
            yield progress


@dataclass(frozen=True)
class RecipeOptions:
    """A recipe's name, and overrides under the names that `Recipe.with_params` takes.

    None means that the option was not given.
    """

    recipe_name: Annotated[
        str | None,
        typer.Option(
            "--recipe",
            metavar="NAME",
            help=(
                "boosting, boosting-paper, fusion-paper, voice, clinical or neural (default: "
                "boosting for `ser boost`, otherwise voice). The options from --set to --racing "
                "override its settings."
            ),
        ),
    ] = None
    features: Annotated[FeatureSetName | None, typer.Option("--set", help="Feature set.")] = None
    vector: Annotated[
        str | None,
        typer.Option("--vector", metavar="NAME", help="f, f+fa or f(r), for the fusion set."),
    ] = None
    copies: Annotated[
        str | None,
        typer.Option(
            "--augment",
            metavar="A,B",
            help="noise, stretch, shift, pitch, speed, noisy-room, echoing-room, or none.",
        ),
    ] = None
    smote: Annotated[
        bool | None, typer.Option("--smote/--no-smote", help="Oversample the minority classes.")
    ] = None
    classifier: Annotated[
        str | None,
        typer.Option(
            "--classifier", metavar="NAME", help="Such as svm, mlp, xgboost or shrunk-lda."
        ),
    ] = None
    boost: Annotated[
        bool | None, typer.Option("--boost/--no-boost", help="Add or remove the boosting loop.")
    ] = None
    epsilon: Annotated[
        float | None, typer.Option("--epsilon", metavar="NUMBER", help="Added to the threshold α.")
    ] = None
    combination_size: Annotated[
        int | None,
        typer.Option("--combination-size", metavar="P", help="Descriptors per combination."),
    ] = None
    combinations: Annotated[
        int | None,
        typer.Option("--combinations", metavar="M", help="Combinations drawn per iteration."),
    ] = None
    most_kept: Annotated[
        int | None,
        typer.Option(
            "--most-kept", metavar="N", help="Cap on the combinations kept; none by default."
        ),
    ] = None
    variance_kept: Annotated[
        float | None,
        typer.Option(
            "--variance-kept", metavar="SHARE", help="Fraction of variance that each PCA retains."
        ),
    ] = None
    classifiers: Annotated[
        str | None,
        typer.Option(
            "--classifiers",
            metavar="A,B",
            help="Classifiers that the loop compares; 'all' is the paper's 14.",
        ),
    ] = None
    racing: Annotated[
        bool | None,
        typer.Option("--racing/--no-racing", help="Eliminate low-scoring classifiers early."),
    ] = None

    def build_recipe(self, default_name: str) -> Recipe:
        """Apply the given overrides to the named recipe, or to `default_name` if none is named."""
        from ser_core.recipes.configuration import recipe

        # None would reset a setting, so an option that was not given is omitted.
        overrides = {name: value for name, value in asdict(self).items() if value is not None}
        for name in overrides.keys() & {"copies", "classifiers"}:
            overrides[name] = _split_names(overrides[name])
        return recipe(overrides.pop("recipe_name", default_name), **overrides)


@dataclass(frozen=True)
class ModelOptions:
    """The model that predicts, and its speaker baseline."""

    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help=f"{MODEL_HELP} (default: neural, or clinical if its encoder cannot be fetched).",
        ),
    ] = None
    baseline: Annotated[
        tuple[str, ...],
        typer.Option(
            "--baseline", metavar="FILE", help="A neutral clip of the same person; may be repeated."
        ),
    ] = ()

    def prepare_model(self) -> Model:
        """Load the model, install its encoder if it has one, and apply the baseline."""
        from ser_core import api

        with print_fallback_warnings(), show_progress() as progress:
            model = api.prepare_model(self.model, baseline=self.baseline, progress=progress)
        if self.baseline:
            print_message(f"Descriptors are taken relative to {len(self.baseline)} neutral clips")
        return model


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each option group in the signature of `command` with the group's fields.

    Parameters
    ----------
    command
        Command function. A parameter annotated with a dataclass is an option group. Field names
        must differ from each other and from the other parameters' names.

    Returns
    -------
    Callable
        Function with a flat signature, which constructs the groups and calls `command`.
    """
    group_classes: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        annotation: Any = parameter.annotation
        if isinstance(annotation, type) and is_dataclass(annotation):
            group_classes[name] = annotation
            parameters.extend(inspect.signature(annotation).parameters.values())
        else:
            parameters.append(parameter)

    @wraps(command)
    def call_with_groups(**arguments: Any) -> None:
        groups = {}
        for name, group_class in group_classes.items():
            field_names = inspect.signature(group_class).parameters
            groups[name] = group_class(**{field: arguments.pop(field) for field in field_names})
        command(**arguments, **groups)

    # Keyword-only parameters may be required after optional ones.
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    call_with_groups.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call_with_groups.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return call_with_groups
