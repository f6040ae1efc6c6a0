"""A bounded set of models that load when first asked for, without holding up other work."""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from helivox.audio.samples import Seconds
from helivox.recognition.starters import STARTER
from helivox.recognition.types import Model

MAX_LOADED = 4
"""Beside the stock model and the starter adapter, which stay."""


class LoadedModels:
    def __init__(
        self,
        load: Callable[[str | None], Model],
        starter: str | None = None,
        most: int = MAX_LOADED,
    ) -> None:
        """`load` is given an adapter's version, or None for the stock model."""
        self._load, self._starter, self._most = load, starter, most
        self._loaded: OrderedDict[str | None, Future[Model]] = OrderedDict()
        self._lock = threading.Lock()
        self._loader = ThreadPoolExecutor(2, "adapters")
        self.loads: deque[Seconds] = deque(maxlen=1000)
        """How long each took, until someone takes it from here."""

    def get(self, version: str | None) -> Future[Model]:
        """The one used longest ago makes room. It lives on until its last request is answered."""
        version = self._starter if version == STARTER else version
        with self._lock:
            model = self._loaded.pop(version, None)
            if model is None or (model.done() and model.exception()):
                model = self._loader.submit(self._timed_load, version)
            self._loaded[version] = model
            for old in [v for v in self._loaded if v not in (None, self._starter)][: -self._most]:
                del self._loaded[old]
            return model

    def _timed_load(self, version: str | None) -> Model:
        began, model = time.monotonic(), self._load(version)
        self.loads.append(time.monotonic() - began)
        return model
