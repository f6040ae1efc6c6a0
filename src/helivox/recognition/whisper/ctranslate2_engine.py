"""Whisper on the CPU, in 8-bit integers, through CTranslate2."""

from collections.abc import Mapping, Sequence

import ctranslate2
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from helivox.errors import BadInput
from helivox.recognition.checkpoints import model_name
from helivox.recognition.lora import Lora
from helivox.recognition.whisper.converted import adapted_model, converted_model
from helivox.recognition.whisper.engine import Alignment, Generation
from helivox.recognition.whisper.windows import POSITIONS_PER_SECOND
from helivox.runtime.cores import core_count

type Array = NDArray[np.float32]
_THREADS_PER_WORKER = 4


class CTranslate2Engine:
    max_batch = 8

    def __init__(self, model: str, threads: int | None = None, lora: Lora | None = None) -> None:
        self.name = model_name(model)
        folder = adapted_model(lora) if lora else converted_model(model)
        cores = threads or core_count()
        # The decoder gains little from threads, so a second worker encodes in the meantime.
        self.workers = max(min(cores, 2), cores // _THREADS_PER_WORKER)
        # On short windows the decoder is most of the work, and workers that share cores slow it.
        own = cores // self.workers if lora and len(lora.windows) > 1 else cores
        try:
            self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._model = ctranslate2.models.Whisper(
                str(folder),
                compute_type="int8",
                intra_threads=min(own, _THREADS_PER_WORKER),
                inter_threads=self.workers,
            )
        except Exception as error:  # tokenizers raises nothing narrower
            raise BadInput(f"cannot load the model in {folder}: {error}") from error
        self.memory: Mapping[str, int] = {str(folder): (folder / "model.bin").stat().st_size}
        self.mel_bands: int = self._model.n_mels
        self.multilingual: bool = self._model.is_multilingual

    def encode(self, features: Sequence[Array], priority: int) -> list[Array]:
        # The cache never evicts, and the decoder's odd sizes would fill it.
        ctranslate2.clear_cpu_allocator_cache()
        # One at a time: on a CPU a batch is slower here, and takes far more memory.
        return [np.array(self._model.encode(_batch([one])))[0] for one in features]

    def language_probabilities(self, encoded: Sequence[Array]) -> list[dict[str, float]]:
        rows = self._model.detect_language(_batch(encoded))
        return [{token.strip("<|>"): probability for token, probability in row} for row in rows]

    def generate(
        self,
        encoded: Sequence[Array],
        prompts: Sequence[list[int]],
        budgets: Sequence[int],
        beam: int,
    ) -> list[Generation]:
        # CTranslate2 has one limit for a batch, and a beam search's result depends on the limit.
        generations: dict[int, Generation] = {}
        for budget in set(budgets):
            rows = [row for row, own in enumerate(budgets) if own == budget]
            results = self._model.generate(
                _batch([encoded[row] for row in rows]),
                [prompts[row] for row in rows],
                beam_size=beam,
                # It writes min(max_length / 2, max_length - prompt + 1) tokens at most.
                max_length=max(2 * budget, len(prompts[0]) + budget - 1),
                return_no_speech_prob=True,
            )
            for row, result in zip(rows, results, strict=True):
                generations[row] = Generation(result.sequences_ids[0], result.no_speech_prob)
        return [generations[row] for row in range(len(encoded))]

    def align(self, encoded: Array, start: list[int], tokens: list[int], frames: int) -> Alignment:
        (result,) = self._model.align(_batch([encoded]), start, [tokens], frames)
        token_index, position = np.array(result.alignments).T
        first = np.searchsorted(token_index, np.arange(len(tokens) + 1))
        boundaries = position[np.minimum(first, len(position) - 1)] / POSITIONS_PER_SECOND
        return Alignment(boundaries.tolist(), result.text_token_probs)


def _batch(arrays: Sequence[Array]) -> ctranslate2.StorageView:
    return ctranslate2.StorageView.from_array(np.stack(arrays))
