"""The stock model, and a bounded set of adapted ones that load without holding up other work."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from helivox.errors import BadInput
from helivox.recognition.whisper import Whisper

MAX_LOADED = 4


def _no_adapters(version: str) -> Whisper:
    raise BadInput(f"this recogniser has no registry in which to find adapter {version}")


class Models:
    def __init__(self, stock: Whisper, adapt: Callable[[str], Whisper] = _no_adapters) -> None:
        self.stock, self._adapt = stock, adapt
        self._stock: Future[Whisper] = Future()
        self._stock.set_result(stock)
        self._adapted: OrderedDict[str, Future[Whisper]] = OrderedDict()
        self._lock = threading.Lock()
        self._loader = ThreadPoolExecutor(2, "adapters")

    def get(self, version: str | None) -> Future[Whisper]:
        """The one used longest ago makes room. It lives on until its last request is answered."""
        if version is None:
            return self._stock
        with self._lock:
            model = self._adapted.pop(version, None)
            if model is None or (model.done() and model.exception()):
                model = self._loader.submit(self._adapt, version)
            self._adapted[version] = model
            while len(self._adapted) > MAX_LOADED:
                self._adapted.popitem(last=False)
            return model
