"""The saved conditions and the adapter versions, in the store that the services share."""

import hashlib
import logging
import re
import shutil
from collections.abc import Callable
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from helivox.acoustics.corrections.amgan.weights import is_generator
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.messages import Code
from helivox.recognition.lora import CARD, CONFIG, WEIGHTS, Lora, LoraConfig
from helivox.runtime.cache import cache_dir
from helivox.store import files
from helivox.store.location import Store, open_store
from helivox.store.paths import StorePath

ADAPTER_FILES = CONFIG, WEIGHTS, CARD
_FILE_NAME = r"\w[\w.-]{0,63}"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Adapter:
    """The card of an adapter, or of a generator. Neither it nor the weights ever change."""

    base_model: str
    condition: Condition
    """The dive and language that it was made for, and the correction that it runs with."""
    correction: str
    """The method and version of the correction that it was trained on."""
    windows: tuple[int, ...] = (30,)
    recipe: str = "imported"
    corpus: str | None = None
    held_back: tuple[int, ...] = ()
    """The lines of that corpus which it was neither trained nor tuned on."""
    languages: tuple[str, ...] = ()
    """If there are any, all others are left to the starter adapter or the stock model."""
    version: str = ""


@dataclass(frozen=True)
class SavedCondition:
    name: str
    condition: Condition
    adapters: tuple[str, ...] = ()
    """Those that were promoted, in order. The last of each kind is live."""
    only_voice: Annotated[bool | None, files.IF_SET] = None
    """It was made to hold a generator, and takes no request from another condition."""

    @property
    def adapter(self) -> str | None:
        return next((one for one in reversed(self.adapters) if not is_generator(one)), None)

    @property
    def voice(self) -> str | None:
        return next(filter(is_generator, reversed(self.adapters)), None)


def checked_name(name: str) -> str:
    """Of a condition, if it is safe as a file's."""
    if not re.fullmatch(_FILE_NAME, name):
        raise BadInput(Code.CONDITION_NAME(name=name), "name")
    return name


def _checked_version(version: str) -> str:
    if not re.fullmatch(_FILE_NAME, version):
        raise BadInput(f"{version!r} cannot name an adapter")
    return version


def default_name(condition: Condition) -> str:
    """Such as zh-100m-21o2. Dives that differ get names that differ."""
    numbers = {"m": condition.depth_m, "o2": condition.o2_pct, "n2": condition.n2_pct}
    parts = [f"{value:g}{unit}" for unit, value in numbers.items() if value]
    shift = [f"shift{condition.shift:g}"] if condition.shift else []
    where = [*parts, *shift] or ["any-depth"] * (condition.depth_m is None)
    name = "-".join([*filter(None, [condition.language]), *where]) or "air"
    return name + "-translate" * condition.translates


class Registry:
    """Every call reads the store, so a change holds for the next request in every process."""

    def __init__(self, store: Store, cache: Path | None = None) -> None:
        root, self._cache = open_store(store), cache
        self._adapters, self._conditions = root / "adapters", root / "conditions"

    def adapters(self) -> list[Adapter]:
        """The oldest first."""
        made = {name: (self._adapters / name / CARD).modified() for name in self._adapters.names()}
        return [self.adapter(name) for _, name in sorted((t, n) for n, t in made.items() if t)]

    def folder(self, version: str) -> Path:
        """On this machine, with all its files."""
        paths = [self._file(version, name) for name in reversed(ADAPTER_FILES)]
        return paths[0].parent

    def adapter(self, version: str) -> Adapter:
        return files.load(self._file(version, CARD), Adapter)

    def generator(self, version: str) -> Path:
        return self.folder(version) / WEIGHTS

    def lora(self, version: str) -> Lora:
        card, cache = self.adapter(version), self._cache or cache_dir("adapted")
        folder = self.folder(version)
        return Lora(version, card.base_model, folder, card.windows, cache, card.languages)

    def add_adapter(self, folder: Path, card: Adapter) -> Adapter:
        """Copy PEFT's files from `folder`. The same weights and card get the same version."""
        with (folder / WEIGHTS).open("rb") as weights:
            digest = hashlib.file_digest(weights, "sha256")
        digest.update(files.encode(replace(card, version="")))
        if not is_generator(f"{card.recipe}-"):
            digest.update(repr(LoraConfig.read(folder).scale).encode())
        version = _checked_version(f"{card.recipe}-{digest.hexdigest()[:10]}")
        card = replace(card, version=version)
        if not (self._adapters / version / CARD).exists():
            with self._adapters.staging() as scratch:
                (new := scratch / "new").mkdir()
                for name in CONFIG, WEIGHTS:
                    shutil.copyfile(folder / name, new / name)
                (new / CARD).write_bytes(files.encode(card))
                (self._adapters / version).receive(new)
        return card

    def conditions(self) -> list[SavedCondition]:
        """A stray or damaged file is passed over, since every request comes through here."""
        found = []
        for name, data in sorted(self._conditions.contents().items()):
            try:
                saved = name.endswith(".json") and files.decode(data, SavedCondition, name)
                if saved and name == f"{saved.name}.json":
                    found.append(saved)
            except BadInput as error:
                log.warning("A saved condition is passed over: %s", error)
        return found

    def find(self, name: str) -> SavedCondition | None:
        return self._place(name).find(SavedCondition)

    def condition(self, name: str) -> SavedCondition:
        if saved := self.find(name):
            return saved
        raise BadInput(f"there is no condition {name}; see `helivox conditions list`")

    def update(
        self, name: str, change: Callable[[SavedCondition | None], SavedCondition]
    ) -> SavedCondition:
        """Save what `change` makes of the condition, with no other change in between."""
        with self._conditions.locked():
            self._place(name).save(saved := change(self.find(name)))
        return saved

    def delete(self, name: str) -> None:
        with self._conditions.locked():
            self._place(self.condition(name).name).delete()

    def _place(self, name: str) -> StorePath:
        return self._conditions / f"{checked_name(name)}.json"

    def _file(self, version: str, name: str) -> Path:
        try:
            return (self._adapters / _checked_version(version) / name).local()
        except FileNotFoundError, NotADirectoryError:
            raise BadInput(f"there is no adapter {version}; see `helivox adapters list`") from None
