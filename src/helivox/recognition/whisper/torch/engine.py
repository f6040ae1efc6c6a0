"""Whisper through PyTorch, in half precision on a GPU. All adapters share one network."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from helivox.errors import BadInput
from helivox.recognition.checkpoints import checked_model_name, loading, local_first
from helivox.recognition.lora import Lora, read_changes
from helivox.recognition.whisper.alignment import first_positions
from helivox.recognition.whisper.conversion import check_is_whisper
from helivox.recognition.whisper.engine import Alignment, Generation
from helivox.recognition.whisper.torch.network import Network
from helivox.recognition.whisper.torch.scheduler import Encoded, Scheduler
from helivox.recognition.whisper.torch.slots import Adapter
from helivox.recognition.whisper.windows import POSITIONS_PER_SECOND
from helivox.runtime.capacity import Capacity

_MULTILINGUAL_TOKENS = 51_865


class TorchEngine:
    """The stock model. Each method only queues its work, to be batched with other threads'."""

    max_batch = 1

    def __init__(self, model: str, threads: int | None, beam: int, capacity: Capacity) -> None:
        self.name = checked_model_name(model)
        if threads:
            torch.set_num_threads(threads)
        device, dtype = ("cuda", "float16") if torch.cuda.is_available() else ("cpu", "float32")
        with loading(self.name):
            whisper, self.tokenizer = _load(self.name, dtype)
            self.network = Network(whisper.to(device), beam, capacity)
        size = whisper.get_memory_footprint() if device == "cpu" else 0
        self.memory: Mapping[str, int] = {self.name: size}
        self.mel_bands: int = whisper.config.num_mel_bins
        self.multilingual: bool = whisper.config.vocab_size >= _MULTILINGUAL_TOKENS
        self.workers = self.network.workers
        self._scheduler = Scheduler(self.network)
        self._adapter: Adapter | None = None
        tokens = map(self.tokenizer.id_to_token, self.network.vocabulary.languages)
        self._codes = [token.strip("<|>") for token in tokens]

    def with_adapter(self, lora: Lora | None) -> Self:
        """It is read on the caller's thread, and takes a slot only while it is in use."""
        adapted = copy.copy(self)
        try:
            changes = read_changes(lora.folder).items() if lora else ()
            tensors = {name: (torch.tensor(a), torch.tensor(b)) for name, (a, b) in changes}
            adapted._adapter = self.network.slots.prepare(tensors) if lora else None
        except BadInput as error:
            raise BadInput(f"cannot load adapter {lora and lora.version}: {error}") from None
        return adapted

    def encode(self, features: Sequence[NDArray[np.float32]], priority: int) -> list[Encoded]:
        results = [self._scheduler.encode(one, self._adapter, priority) for one in features]
        return [result.result() for result in results]

    def language_probabilities(self, encoded: Sequence[Encoded]) -> list[dict[str, float]]:
        results = [self._scheduler.languages(states) for states in encoded]
        return [dict(zip(self._codes, one.result()[0].tolist(), strict=True)) for one in results]

    def generate(
        self,
        encoded: Sequence[Encoded],
        prompts: Sequence[list[int]],
        budgets: Sequence[int],
        beam: int,
    ) -> list[Generation]:
        results = [
            self._scheduler.generate(states, prompt, budget, beam)
            for states, prompt, budget in zip(encoded, prompts, budgets, strict=True)
        ]
        return [Generation(*found, mates) for found, mates in (one.result() for one in results)]

    def align(
        self, encoded: Encoded, start: list[int], tokens: list[int], frames: int
    ) -> Alignment:
        vocabulary = self.network.vocabulary
        whole = [*start, vocabulary.no_timestamps, *tokens, vocabulary.end]
        (probabilities, scores), _ = self._scheduler.follow(encoded, whole).result()
        firsts = first_positions(scores[..., : frames // 2], slice(len(start), -1))
        boundaries = [first / POSITIONS_PER_SECOND for first in firsts]
        return Alignment(boundaries, probabilities[len(start) : -2].tolist())


def fetch(model: str) -> None:
    """Into the cache, with no GPU."""
    with loading(name := checked_model_name(model)):
        _load(name, "auto")


def _load(name: str, dtype: str) -> tuple[Any, Any]:
    transformers.logging.disable_progress_bar()
    check_is_whisper(source := local_first(name))
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained(
        source, dtype=dtype, attn_implementation="sdpa"
    )
    return whisper, transformers.AutoTokenizer.from_pretrained(source).backend_tokenizer
