"""Semantic similarity, by a multilingual sentence model. The AMGAN paper's is HanLP's."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from helivox.errors import BadInput
from helivox.recognition.checkpoints import local_first
from helivox.scoring.similarity import plain, words

SENTENCE_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_BATCH = 32


class SemanticSimilarity:
    def __init__(self) -> None:
        transformers.logging.disable_progress_bar()
        try:
            source = local_first(SENTENCE_MODEL)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(source)
            self._model = transformers.AutoModel.from_pretrained(source)
        except OSError:
            raise BadInput(
                f"{SENTENCE_MODEL} is not on this machine, and cannot be fetched"
            ) from None

    def __call__(self, references: Sequence[str], hypotheses: Sequence[str]) -> list[float]:
        """The cosine of each pair's embeddings, in per cent. No text scores 0."""
        cosines = np.sum(self._embed(references) * self._embed(hypotheses), axis=1)
        return [100 * float(c) * bool(words(h)) for c, h in zip(cosines, hypotheses, strict=True)]

    def _embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        parts = []
        for own in itertools.batched(map(plain, texts), _BATCH, strict=False):
            batch = self._tokenizer(list(own), padding=True, truncation=True, return_tensors="pt")
            with torch.inference_mode():
                states = self._model(**batch)[0] * batch["attention_mask"][..., None]
            parts.append(torch.nn.functional.normalize(states.sum(dim=1)).numpy())
        return np.concatenate(parts)
