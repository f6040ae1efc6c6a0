"""Every change to the registry: importing, promoting, rolling back and saving conditions."""

from copy import replace
from pathlib import Path

from safetensors import SafetensorError, safe_open

from helivox.acoustics.corrections.amgan.weights import AMGAN, is_generator, read_generator
from helivox.audio.samples import SPEECH_RATE, silence
from helivox.condition import NO_ADAPTER, Condition
from helivox.errors import BadInput
from helivox.pipeline import Pipeline
from helivox.pipeline.routing import NEAR, distance, route, voice_for
from helivox.recognition.checkpoints import DEFAULT_MODEL, model_name
from helivox.recognition.lora import CARD, WEIGHTS, LoraConfig
from helivox.recognition.starters import STARTER, is_starter, starter_for
from helivox.recognition.types import MAX_UTTERANCE, Recogniser, Request
from helivox.registry import Adapter, Registry, SavedCondition, checked_name, default_name
from helivox.runtime import logs
from helivox.scoring.error_rates import Errors
from helivox.store import files
from helivox.store.location import Store
from helivox.training import WMR2L, JobSpec, Promotion
from helivox_trainer.data.corpora import Clip, Corpora, typical_dive
from helivox_trainer.data.scoring import cer, errors, transcribe_clips


class PromotionGate:
    def __init__(self, store: Store, model: str) -> None:
        self.registry, self._corpora, self._model = Registry(store), Corpora(store), model

    def save(self, name: str, condition: Condition) -> SavedCondition:
        condition = replace(condition, name=None, adapter=None, generator=None)
        condition.check()
        return self.registry.update(
            name,
            lambda old: replace(old, condition=condition) if old else self._new(name, condition),
        )

    def pinned(self, spec: JobSpec) -> JobSpec:
        """With the adapter that it goes on from, which a later promotion then cannot change."""
        if spec.recipe != WMR2L or spec.from_stock:
            return replace(spec, start=None) if spec.recipe == WMR2L else spec
        dive = (
            Condition() if spec.condition_name else typical_dive(self._corpora.clips(spec.corpus))
        )
        given = replace(dive, name=spec.condition_name, adapter=spec.start, task=spec.task)
        routes = route(given, self.registry, spec.model)
        at_depths = [s for s in self.registry.conditions() if s.adapter and s.condition.gas_shift()]
        is_unsure = routes.by_language or (at_depths and not dive.gas_shift())
        if is_unsure and not (spec.condition_name or spec.start):
            raise BadInput(
                "which adapter should it go on from? Give --condition, or --depth and --language"
            )
        now = routes.default
        if is_generator(spec.start):
            raise BadInput(f"{spec.start} is a generator, and no adapter to go on from")
        spec = replace(spec, condition_name=None, task=now.task if now.translates else None)
        return replace(spec, start=now.adapter, from_stock=not now.adapter)

    def import_adapter(self, folder: Path, trained_for: Condition, model: str | None) -> Adapter:
        card = files.load(folder / CARD, Adapter) if (folder / CARD).exists() else None
        if card and card.condition.generator:
            raise BadInput(f"{CARD} must name no file")
        if card and is_generator(f"{card.recipe}-"):
            _check_runs(folder)
            return self.registry.add_adapter(folder, card)
        config = LoraConfig.read(folder)
        try:
            safe_open(folder / WEIGHTS, "numpy")
        except SafetensorError, OSError:
            raise BadInput(f"{WEIGHTS} is missing, truncated or not in that format") from None
        if not card and (not trained_for.names_front_end or trained_for.gas_shift() is None):
            raise BadInput(
                "this adapter has no card, so say what it was trained for: give --front-end or "
                "--speed, and --depth or --shift"
            )
        if not card:
            base_model = model_name(model or config.base_model_name_or_path or "")
            card = Adapter(base_model, trained_for, trained_for.correction().version)
        windows = list(card.windows)
        if (
            not windows
            or windows != sorted(windows)
            or windows[0] < 1
            or windows[-1] != MAX_UTTERANCE
        ):
            raise BadInput(f"{CARD} must list rising windows that end with {MAX_UTTERANCE:g} s")
        return self.registry.add_adapter(folder, card)

    def promote(
        self, recogniser: Recogniser, version: str, name: str, force: bool, corpus: str
    ) -> Promotion:
        """`recogniser` is the one that serves, so the adapter is loaded before it is live."""
        if is_starter(version):
            raise BadInput(f"{version} already serves wherever no other adapter is promoted")
        card = self.registry.adapter(version)
        name = name or "voice-" * is_generator(version) + default_name(card.condition)
        checked_name(name)
        before = self.registry.find(name)
        if before and version in (before.adapter, before.voice):
            return Promotion(before)
        if before and before.only_voice and not is_generator(version):
            raise BadInput(f"{name} holds a voice; promote {version} in another condition")
        # Even when forced, it must be able to run here.
        route(replace(card.condition, adapter=version), self.registry, recogniser.model)
        if (
            before
            and not is_generator(version)
            and before.condition.translates != card.condition.translates
        ):
            raise BadInput(f"of {version} and {name}, only one is for translating")
        if before and not force:
            _check_suits(card, before)
        if not is_generator(version):
            recogniser.submit(
                Request(logs.stream_id(), silence(SPEECH_RATE), adapter=version)
            ).result()
        elif not read_generator(self.registry.generator(version)).is_causal:
            raise BadInput(f"{version} cannot run live; to hear it, give --adapter {version}")

        dive = card.condition.with_front_end_of(Condition())
        if is_generator(version):
            target = before or SavedCondition(name, dive, only_voice=True)
        else:
            target = before or self._new(name, dive)
        promotion = self._compare(recogniser, card, target, corpus, force)

        def change(now: SavedCondition | None) -> SavedCondition:
            if now != before:
                raise BadInput(f"{name} was changed during the comparison; promote again")
            return replace(target, adapters=(*target.adapters, version))

        return replace(promotion, condition=self.registry.update(name, change))

    def roll_back(self, name: str) -> SavedCondition:
        def change(now: SavedCondition | None) -> SavedCondition:
            if not (now and now.adapters):
                raise BadInput(f"{name} has no adapter to roll back")
            return replace(now, adapters=now.adapters[:-1])

        return self.registry.update(self.registry.condition(name).name, change)

    def _new(self, name: str, condition: Condition) -> SavedCondition:
        """It starts with what such a request gets today, so that creating it changes nothing."""
        today = route(condition, self.registry, self._model).default
        if today.adapter and today.adapter != STARTER:
            return SavedCondition(name, condition, (today.adapter,))
        return SavedCondition(name, condition.with_front_end_of(today))

    def _compare(
        self,
        recogniser: Recogniser,
        card: Adapter,
        target: SavedCondition,
        corpus: str,
        force: bool,
    ) -> Promotion:
        """Raises if the candidate is worse on heliox speech, or on all rows together."""
        rivals = {}
        if is_generator(card.version):  # a voice is judged by what the stock model makes of it
            named = replace(target.condition, adapter=target.voice)
            generator = voice_for(named, self.registry)
            live = Condition(
                front_end=AMGAN if generator else None, adapter=NO_ADAPTER, generator=generator
            )
            present = target.voice
        else:
            live, present = _live(target, recogniser.model), target.adapter
            # A condition for any language also takes requests from each language's own.
            if not self.registry.find(target.name):
                rivals = route(target.condition, self.registry, self._model).by_language
        versions = card.version, present, *(rival.adapter for rival in rivals.values())
        clips = self._unseen(corpus or card.corpus, *versions)
        spoken = [clip for clip in clips if clip.is_heliox and clip.row.text]
        if not spoken and not force:
            raise BadInput(
                "there is no heliox speech that neither adapter has been trained on; "
                "give --manifest with other recordings, or --force"
            )
        if not spoken:
            return Promotion(target)

        pipeline = Pipeline(recogniser, self.registry)

        def scored(some: list[Clip], given: Condition) -> dict[Clip, Errors]:
            texts = list(transcribe_clips(pipeline, self._corpora, some, given))
            return dict(zip(some, errors(some, texts), strict=True))

        new = scored(clips, Condition(adapter=card.version))
        old: dict[Clip, Errors] = {}
        for language in {clip.row.language for clip in clips}:
            rival = rivals.get(str(language).partition("-")[0])
            own = [clip for clip in clips if clip.row.language == language]
            old |= scored(own, Condition(name=rival.name) if rival else live)
        for some in clips, spoken:
            candidate, incumbent = (cer([side[clip] for clip in some]) for side in (new, old))
            if candidate > incumbent and not force:
                raise BadInput(
                    f"{card.version} is worse than what runs now: {candidate:.1f}% CER against "
                    f"{incumbent:.1f}% on {len(some)} rows; --force promotes it"
                )
        return Promotion(target, len(spoken), candidate, incumbent)

    def _unseen(self, corpus: str | None, *versions: str | None) -> list[Clip]:
        """The clips of `corpus` that none of these adapters was trained or tuned on."""
        seen = set()
        for card in (self.registry.adapter(v) for v in versions if v and v != STARTER):
            if card.corpus and self._corpora.has(card.corpus):
                held_back, clips = set(card.held_back), self._corpora.clips(card.corpus)
                seen |= {clip.digest for clip in clips if clip.row.line not in held_back}
        clips = self._corpora.clips(corpus) if corpus and self._corpora.has(corpus) else []
        return [clip for clip in clips if clip.digest not in seen]


def _live(target: SavedCondition, model: str | None) -> Condition:
    """What its requests get now."""
    live = Condition(adapter=target.adapter, task=target.condition.task)
    if target.adapter:
        return live
    live = route(live.with_front_end_of(target.condition), None, None).default
    has_starter = model == DEFAULT_MODEL or starter_for(model)
    return replace(live, adapter=STARTER if live.adapter and has_starter else NO_ADAPTER)


def _check_runs(folder: Path) -> None:
    front_end = Condition(shift=2, front_end=AMGAN, generator=folder / WEIGHTS).correction()
    try:
        front_end.correct(silence(SPEECH_RATE), SPEECH_RATE)
    except KeyError, ValueError:
        raise BadInput(f"{WEIGHTS} does not hold a generator of Helivox's") from None


def _check_suits(card: Adapter, saved: SavedCondition) -> None:
    made_for, wanted = (str(c.language_code() or "")[:2] for c in (card.condition, saved.condition))
    shift = card.condition.gas_shift()  # a starter has none, and suits any
    too_far = shift and distance(saved.condition.gas_shift(), shift) > NEAR
    if too_far or (made_for and made_for != wanted):
        raise BadInput(
            f"{card.version} was trained for {default_name(card.condition)}, but {saved.name} is "
            f"for {default_name(saved.condition)}; --force promotes it"
        )
