"""What a task leaves in the store."""

from dataclasses import dataclass, field

from helivox.condition import Condition
from helivox.scoring.error_rates import Errors

SERVED, PAPER = "served", "paper"
"""The protocols: as Helivox transcribes, and as the PRL-DAS paper scores."""


@dataclass(frozen=True)
class Progress:
    stage: str
    share: float
    seconds_left: float | None = None


@dataclass(frozen=True)
class Trial:
    """One setting, tried on the dev clips."""

    step: str
    setting: str
    cer: float
    chosen: bool


@dataclass(frozen=True)
class SpeedContrast:
    """One dev clip at two resampling factors."""

    duration: float
    speeds: tuple[float, float]
    """The faster first."""
    errors: tuple[Errors, Errors]


@dataclass(frozen=True)
class Run:
    """The training of one adapter."""

    learning_rate: float
    losses: list[float]
    examples: int
    seconds: float


@dataclass
class TaskResult:
    speaker: str | None
    """The one who was left out."""
    sizes: dict[str, int]
    condition: Condition = field(default_factory=Condition)
    adapter: str | None = None
    trials: list[Trial] = field(default_factory=list)
    contrasts: list[SpeedContrast] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    hypotheses: dict[str, dict[str, dict[int, str]]] = field(default_factory=dict)
    """Of the test clips: by protocol, stage and line."""
    distances: dict[str, list[float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """For the report's findings."""


@dataclass(frozen=True)
class Summary:
    """The last task's result."""

    adapter: str | None
    condition: Condition
    findings: tuple[str, ...]
