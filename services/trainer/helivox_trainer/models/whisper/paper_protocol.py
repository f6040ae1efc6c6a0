"""Recognition as the PRL-DAS paper scores it: faster-whisper's default decoding, and no guards."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import ctranslate2
from faster_whisper import WhisperModel

from helivox.audio.samples import levelled
from helivox.recognition.types import Hypothesis, Request
from helivox.recognition.whisper.converted import adapted_model, converted_model
from helivox.registry import Registry
from helivox.runtime.cores import core_count


class PaperRecogniser:
    def __init__(self, model: str, registry: Registry, threads: int | None, seed: int) -> None:
        self.model, self._registry = model, registry
        self._threads = threads or core_count()
        self._worker = ThreadPoolExecutor(1, "paper")
        self._load = lru_cache(maxsize=1)(self._load_afresh)
        ctranslate2.set_random_seed(seed)  # it samples when its first try looks wrong

    def submit(self, request: Request, deadline: float | None = None) -> Future[Hypothesis]:
        return self._worker.submit(self._recognise, request)

    def _load_afresh(self, adapter: str | None) -> WhisperModel:
        lora = self._registry.lora(adapter) if adapter else None
        folder = adapted_model(lora) if lora else converted_model(self.model)
        model = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=self._threads)
        model.feature_extractor = type(model.feature_extractor)(model.model.n_mels)
        return model

    def _recognise(self, request: Request) -> Hypothesis:
        language = (request.language or "en").partition("-")[0]
        segments, _ = self._load(request.adapter).transcribe(levelled(request.samples), language)
        text = "".join(segment.text for segment in segments).strip()
        return Hypothesis(text, (), 0.0, language, 1.0, self.model, adapter=request.adapter)
