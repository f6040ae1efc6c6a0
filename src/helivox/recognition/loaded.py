"""A bounded set of models that load when first asked for, without holding up other work."""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from helivox.audio.samples import Seconds
from helivox.recognition.starters import is_starter
from helivox.recognition.types import Model

MAX_LOADED = 4
"""Of a vessel's own adapters."""

type Key = tuple[str, str | None]
"""A base model, and an adapter's version or None."""


class LoadedModels:
    """The one used longest ago makes room. It lives on until its last request is answered."""

    def __init__(self, load: Callable[[Key], Model], memory: float, most: int = MAX_LOADED) -> None:
        """`memory` is in bytes, for all the weights. One model is kept, however large."""
        self._load, self._memory, self._most = load, memory, most
        self._loaded: OrderedDict[Key, Future[Model]] = OrderedDict()
        self._lock = threading.Lock()
        self._loader = ThreadPoolExecutor(4, "models")
        self.loads: deque[Seconds] = deque(maxlen=1000)
        """How long each took, until someone takes it from here."""

    def get(self, key: Key) -> Future[Model]:
        with self._lock:
            model = self._loaded.pop(key, None)
            if model is None or (model.done() and model.exception()):
                model = self._loader.submit(self._timed_load, key)
            self._loaded[key] = model
            for old in [k for k in self._loaded if k[1] and not is_starter(k[1])][: -self._most]:
                del self._loaded[old]
            return model

    def _timed_load(self, key: Key) -> Model:
        began, model = time.monotonic(), self._load(key)
        self.loads.append(time.monotonic() - began)
        with self._lock:
            others = {
                k: m.result() for k, m in self._loaded.items() if m.done() and not m.exception()
            }
            while others and _bytes(model, *others.values()) > self._memory:
                del others[oldest := next(iter(others))], self._loaded[oldest]
        return model


def _bytes(*models: Model) -> int:
    return sum({key: size for model in models for key, size in model.memory.items()}.values())
