"""What a job is asked to do, and its state."""

from dataclasses import dataclass
from typing import ClassVar

from ser_core.evaluation.run import RunConfig
from ser_core.storage.sources import CorpusSource


@dataclass(frozen=True)
class JobRequest:
    """The arguments of a job.

    Attributes
    ----------
    kind
        "evaluate", "train", "measure", "download", "encoder" or "reproduce".
    title
        Display name.
    source
        The corpus; for "download", only its `corpus_id` is used.
    config, test
        Configuration of "evaluate" and "train", and the test corpus of "evaluate".
    features
        Feature set of "measure".
    paper
        Paper of "reproduce".
    """

    storage_kind: ClassVar[str] = "job-request"

    kind: str
    title: str
    source: CorpusSource | None = None
    config: RunConfig | None = None
    test: CorpusSource | None = None
    features: str = ""
    paper: str = ""


@dataclass(frozen=True)
class JobStatus:
    """`state` is running, finished, failed, cancelled or interrupted; `task` gives details."""

    storage_kind: ClassVar[str] = "job-status"

    state: str = "running"
    task: str = "Waiting to start"
    completed: int = 0
    total: int = 0
