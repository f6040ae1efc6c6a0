"""What is asked of the trainer, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.registry import SavedCondition
from helivox.store.files import IF_SET

CALIBRATE, WMR2L = "calibrate", "wmr2l"
REPORT_FILES = "report.html", "report.json", "hypotheses.csv"


class BadRows(BadInput):
    """Everything that is wrong with a corpus, so that it can be mended in one go."""

    def __init__(self, problems: list[str], lines: Sequence[int] = ()) -> None:
        """`lines` are those of the rows that could be left out."""
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        super().__init__(problems[0] + more)
        self.problems, self.lines = problems, tuple(lines)


@dataclass(frozen=True)
class JobSpec:
    """The fields are those of JobSpec in training.proto."""

    corpus: str = ""
    recipe: str = "tuned"
    model: str | None = None
    loso: bool = False
    max_examples: int | None = None
    learning_rates: tuple[float, ...] = ()
    front_end: str | None = None
    speed: float | None = None
    sweep_speed: bool = False
    no_air: bool = False
    no_oversampling: bool = False
    seed: int = 1337
    from_stock: bool = False
    share_kept: float | None = None
    variant: Annotated[str | None, IF_SET] = None
    task: Annotated[str | None, IF_SET] = None
    start: Annotated[str | None, IF_SET] = None
    condition_name: Annotated[str | None, IF_SET] = None


@dataclass(frozen=True)
class Job:
    id: str
    spec: JobSpec
    state: str
    """queued, running, done, failed or cancelled"""
    submitted: str
    detail: str = ""
    """What it is doing, or why it failed."""
    progress: float = 0.0
    seconds_left: float | None = None
    adapter: str | None = None
    condition: Condition | None = None
    findings: tuple[str, ...] = ()

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")


@dataclass(frozen=True)
class Promotion:
    condition: SavedCondition
    rows: int = 0
    candidate_cer: float | None = None
    incumbent_cer: float | None = None
