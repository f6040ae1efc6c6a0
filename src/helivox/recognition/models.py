"""The models behind one recogniser: which of them a request gets, and loading it."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, lru_cache
from weakref import WeakKeyDictionary

from helivox.errors import BadInput
from helivox.recognition import defaults
from helivox.recognition.checkpoints import DEFAULT_MODEL, PARAKEET, SMALL, is_fetched, model_name
from helivox.recognition.devices import has_gpu
from helivox.recognition.families import Adapt, engine_for, family_of
from helivox.recognition.loaded import MAX_LOADED, Key, LoadedModels
from helivox.recognition.lora import Lora
from helivox.recognition.preparation import fetch_one_of, named, prepare
from helivox.recognition.starters import STARTER, starter_for, starter_named
from helivox.recognition.types import Model, Request
from helivox.runtime.capacity import Capacity

log = logging.getLogger(__name__)


class Models:
    def __init__(
        self,
        name: str,
        engine: str | None,
        threads: int | None,
        beam: int,
        adapters: Callable[[str], Lora],
        capacity: Capacity,
    ) -> None:
        """`name` is one model's, or DEFAULT_MODEL."""
        self.name, self._engine = model_name(name), engine_for(name, engine)
        self._settings, self._adapters = (threads, beam, capacity), adapters
        self._on_gpu = self._engine == "torch" and has_gpu()
        # Only a whole model is big, and CTranslate2 needs one for each adapter.
        most = MAX_LOADED if self._engine == "ctranslate2" else 4 * capacity.slots
        self._loaded = LoadedModels(self._load, capacity.memory_gb * 1e9, most)
        self.loads = self._loaded.loads
        self._makers: WeakKeyDictionary[Model, Adapt] = WeakKeyDictionary()
        """So a base model's weights go with the last model that uses them."""
        self._loading = defaultdict[str, threading.Lock](threading.Lock)
        self._base_of = lru_cache(1024)(lambda version: self._lora(version).base_model)
        self._fetched = cache(fetch_one_of)
        self._ready: set[str] | None = None

    def serve(self) -> None:
        """From now on no request waits for a download, if another model can stand in."""
        self._ready = set(filter(is_fetched, named(self.name)))
        if SMALL in self._ready:  # or the first Mandarin would wait for its conversion
            prepare(SMALL, self._engine)

    def prepare_all(self) -> None:
        """This takes minutes at first, so it belongs on a thread of its own, after `serve`."""
        for model in named(self.name):
            try:
                prepare(model, self._engine)
                self._ready = {*(self._ready or ()), model}
            except BadInput as error:
                self._ready = (self._ready or set()) - {model}
                log.warning("The pool does without %s: %s", model, error)

    def for_request(self, request: Request) -> Future[Model]:
        if self.name != DEFAULT_MODEL:
            return self.get(request.adapter)
        if request.model not in (None, DEFAULT_MODEL):
            wanted = model_name(str(request.model))
            if wanted not in defaults.MODELS and request.adapter in (None, STARTER):
                raise BadInput(f"this recogniser runs {', '.join(defaults.MODELS)}, not {wanted}")
            return self.get(request.adapter, (wanted,))
        language = request.language or request.expected_language
        wanted_for = request.translate, request.priority, self._on_gpu
        preferred = defaults.preferred(language, *wanted_for)
        if self._ready is None and not (request.language or request.translate):
            preferred += (PARAKEET,)  # which at least says that it is another language
        return self.get(request.adapter, preferred)

    def get(self, adapter: str | None, preferred: tuple[str, ...] = ()) -> Future[Model]:
        """`adapter` is a version, STARTER or None. With the default, a version brings its model."""
        if self.name != DEFAULT_MODEL:
            base = self.name
        elif adapter in (None, STARTER):
            base = self._one_of(preferred or defaults.preferred(None))
        else:
            base = self._base_of(adapter)
        if adapter == STARTER:
            adapter = starter.version if (starter := starter_for(base)) else None
        return self._loaded.get((base, adapter))

    def _one_of(self, models: tuple[str, ...]) -> str:
        if self._ready is None:
            return self._fetched(models)
        return next((model for model in models if model in self._ready), models[0])

    def _lora(self, version: str) -> Lora:
        return starter_named(version) or self._adapters(version)

    def _load(self, key: Key) -> Model:
        base, lora = key[0], self._lora(key[1]) if key[1] else None
        if lora and lora.base_model != base:
            raise BadInput(f"adapter {lora.version} is for {lora.base_model}, not for {base}")
        starter = starter_for(base)
        below = base, starter.version if starter and lora != starter else None
        with self._loading[base]:
            known = (adapt for model, adapt in self._makers.copy().items() if model.name == base)
            if not (adapt := next(known, None)):
                family = family_of(base)
                adapt = family.load(base, family.engine_for(base, self._engine), *self._settings)
            model = adapt(lora, lambda: self._loaded.get(below).result())
            self._makers[model] = adapt
        return model
