"""Which base model a job trains, and whether that model suits the job."""

from collections.abc import Sequence

from helivox.condition import TRANSLATE
from helivox.errors import BadInput
from helivox.manifest import UNLABELLED
from helivox.recognition.checkpoints import PARAKEET, SMALL, is_parakeet
from helivox.recognition.languages import EUROPEAN
from helivox.recognition.starters import STARTER, starter_named
from helivox.registry import Registry
from helivox.training import BadRows, JobSpec
from helivox_trainer.data.corpora import Clip
from helivox_trainer.recipes.table import FOR_PARAKEET


def model_to_train(spec: JobSpec, clips: Sequence[Clip], registry: Registry) -> str:
    """For a job that names none. Turbo is left out, since a CPU would take many hours over it."""
    if spec.start and spec.start != STARTER:
        return (starter_named(spec.start) or registry.adapter(spec.start)).base_model
    spoken = (clip.row for clip in clips if clip.row.text or clip.row.kind == UNLABELLED)
    is_european = all(row.language in EUROPEAN for row in spoken)
    return PARAKEET if _suits_parakeet(spec) and is_european else SMALL


def check_model(spec: JobSpec, clips: Sequence[Clip]) -> None:
    if not is_parakeet(model := str(spec.model)):
        return
    if not _suits_parakeet(spec):
        work = "translating" if spec.task == TRANSLATE else f"the recipe {spec.recipe}"
        raise BadInput(f"{work} needs a Whisper model, and {model} is none")
    if rows := [c.row for c in clips if c.row.text and (c.row.language or "en") not in EUROPEAN]:
        raise BadRows([f"line {row.line}: {model} does not know {row.language}" for row in rows])


def _suits_parakeet(spec: JobSpec) -> bool:
    return spec.recipe in FOR_PARAKEET and spec.task != TRANSLATE
