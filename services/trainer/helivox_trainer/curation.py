"""Every change to the registry: importing, promoting, rolling back and saving conditions."""

import uuid
from dataclasses import replace
from pathlib import Path

from safetensors import SafetensorError, safe_open

from helivox import storage
from helivox.audio.samples import SPEECH_RATE, silence
from helivox.condition import NO_ADAPTER, Condition
from helivox.errors import BadInput
from helivox.pipeline import Pipeline
from helivox.recognition.checkpoints import model_name
from helivox.recognition.contract import WINDOW, Recogniser, Request
from helivox.recognition.lora import WEIGHTS, LoraConfig
from helivox.registry import CARD, Adapter, Registry, SavedCondition, checked_name, default_name
from helivox.routing import route
from helivox.training import Promotion
from helivox_trainer.corpora import Clip, Corpora
from helivox_trainer.listening import cer, errors, hear


class Curator:
    def __init__(self, store: Path) -> None:
        self.registry, self._corpora = Registry(store), Corpora(store)

    def save(self, name: str, condition: Condition) -> SavedCondition:
        condition = replace(condition, name=None, adapter=None)
        condition.check()
        if condition.gas_shift() is None:
            raise BadInput("at what depth is this condition? Give --depth or --shift")
        return self.registry.update(
            name, lambda old: SavedCondition(name, condition, old.adapters if old else ())
        )

    def import_adapter(self, folder: Path, trained_for: Condition, model: str | None) -> Adapter:
        config = LoraConfig.read(folder)
        try:
            safe_open(folder / WEIGHTS, "numpy")
        except (SafetensorError, OSError):
            raise BadInput(f"{WEIGHTS} is missing, truncated or not in that format") from None
        if (folder / CARD).exists():
            card = storage.load(folder / CARD, Adapter)
        elif not trained_for.names_front_end or trained_for.gas_shift() is None:
            raise BadInput(
                "this adapter has no card, so say what it was trained for: give --front-end or "
                "--speed, and --depth or --shift"
            )
        else:
            base_model = model_name(model or config.base_model_name_or_path or "")
            card = Adapter(base_model, trained_for, trained_for.make_front_end().correction)
        windows = list(card.windows)
        if not windows or windows != sorted(windows) or windows[0] < 1 or windows[-1] != WINDOW:
            raise BadInput(f"{CARD} must list rising windows that end with {WINDOW:g} s")
        return self.registry.add_adapter(folder, card)

    def promote(
        self, recogniser: Recogniser, version: str, name: str, force: bool, corpus: str
    ) -> Promotion:
        """`recogniser` is the one that serves, so the adapter is loaded before it is live."""
        card = self.registry.adapter(version)
        name = checked_name(name or default_name(card.condition), "a condition")
        before = self.registry.find(name)
        if before and before.adapter == version:
            return Promotion(before)
        candidate = Condition(name=name if before else None, adapter=version)
        # Even when forced, it must be able to run here.
        route(candidate.with_dive_of(card.condition), self.registry, recogniser.model)
        probe = Request(f"promote:{uuid.uuid4().hex}", silence(SPEECH_RATE), adapter=version)
        recogniser.submit(probe).result()

        # The incumbent is whatever such a request gets today.
        asked = Condition(name=name) if before else card.condition.with_front_end_of(Condition())
        today = route(asked, self.registry, recogniser.model).default
        incumbent = Condition(name=today.name, adapter=today.adapter or NO_ADAPTER)
        clips = self._unseen(corpus or card.corpus, version, today.adapter)
        rates: list[float] = []
        if any(clip.row.text for clip in clips):
            pipeline = Pipeline(recogniser, self.registry)
            for given in candidate, incumbent:
                rates.append(cer(errors(clips, list(hear(pipeline, self._corpora, clips, given)))))
        if not force and not rates:
            raise BadInput(
                "there are no rows that neither adapter has been trained on; "
                "give --manifest with other recordings, or --force"
            )
        if not force and rates[0] > rates[1]:
            raise BadInput(
                f"{version} is worse: {rates[0]:.1f}% CER against {rates[1]:.1f}% for "
                f"{today.adapter or 'the stock model'} on {len(clips)} rows; --force promotes it"
            )

        def change(now: SavedCondition | None) -> SavedCondition:
            if now != before:
                raise BadInput(f"{name} was changed during the comparison; promote again")
            now = now or SavedCondition(name, replace(today, name=None, adapter=None))
            return replace(now, adapters=(*now.adapters, version))

        return Promotion(self.registry.update(name, change), len(clips) if rates else 0, *rates)

    def roll_back(self, name: str) -> SavedCondition:
        def change(now: SavedCondition | None) -> SavedCondition:
            if not (now and now.adapters):
                raise BadInput(f"{name} has no adapter to roll back")
            return replace(now, adapters=now.adapters[:-1])

        return self.registry.update(self.registry.condition(name).name, change)

    def _unseen(self, corpus: str | None, *versions: str | None) -> list[Clip]:
        """The clips of `corpus` that none of these adapters was trained or tuned on."""
        seen = set()
        for card in map(self.registry.adapter, filter(None, versions)):
            if card.corpus and self._corpora.has(card.corpus):
                held_back, clips = set(card.held_back), self._corpora.clips(card.corpus)
                seen |= {clip.digest for clip in clips if clip.row.line not in held_back}
        clips = self._corpora.clips(corpus) if corpus and self._corpora.has(corpus) else []
        return [clip for clip in clips if clip.digest not in seen]
