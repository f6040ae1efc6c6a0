"""From what the user asked for to the plan for one utterance: condition, correction, adapter."""

import math
from contextlib import suppress
from copy import replace
from dataclasses import dataclass, field
from pathlib import Path

from helivox.acoustics.corrections.amgan.weights import AMGAN, is_generator
from helivox.acoustics.corrections.base import Correction
from helivox.acoustics.gas import Shift
from helivox.condition import AUTO, NO_ADAPTER, Condition
from helivox.errors import BadInput
from helivox.recognition.checkpoints import DEFAULT_MODEL, is_parakeet
from helivox.recognition.languages import EUROPEAN
from helivox.recognition.starters import CORRECTION, STARTER, is_starter, starter_for, starter_named
from helivox.registry import Registry, SavedCondition

NEAR = 0.15
"""How far a saved condition's shift may lie from a request's, as a share of the request's."""


@dataclass(frozen=True)
class Plan:
    """What will be done with one utterance. Nothing is left to decide."""

    shift: Shift
    correction: Correction
    language: str
    """AUTO detects it."""
    vocabulary: tuple[str, ...]
    translate: bool
    adapter: str
    """A version, STARTER or NO_ADAPTER. The model's family picks one of its windows."""
    condition: str
    """The name of the saved condition, if one is used."""
    expected_language: str
    """While `language` is AUTO, the default's model for this one does the detecting."""


@dataclass(frozen=True)
class Routes:
    """Complete conditions: their `adapter` is a version, STARTER or None."""

    default: Condition
    by_language: dict[str, Condition] = field(default_factory=dict)
    """For a request whose language is still to be detected."""

    def to(self, language: str) -> Condition:
        return self.by_language.get(language, self.default)


class Router:
    """For one request, by the registry as it stands when this is made."""

    def __init__(self, given: Condition, registry: Registry | None, model: str | None) -> None:
        """`model` is the one that the recogniser runs."""
        given.check()
        self.chooses_model, self._registry = model == DEFAULT_MODEL, registry
        model = None if self.chooses_model else model  # which runs any model's adapter
        saved = _needed(registry).condition(given.name) if given.name else None
        self.condition = _complete(given, saved, registry, model)
        """What holds if no saved condition is near."""
        self._candidates: list[tuple[SavedCondition, Condition]] = []
        self._for_any_depth: set[str] = set()
        if registry and not given.name and not given.adapter:
            for saved in registry.conditions():
                if saved.only_voice or saved.condition.translates != given.translates:
                    continue
                with suppress(BadInput):  # its adapter is for another model or correction
                    complete = _complete(given, saved, registry, model, keep_dive=True)
                    self._candidates.append((saved, complete))
                    version = None if saved.condition.gas_shift() else saved.adapter
                    if version and not registry.adapter(version).condition.gas_shift():
                        self._for_any_depth.add(saved.name)

    @property
    def max_stretch(self) -> float:
        conditions = self.condition, *(complete for _, complete in self._candidates)
        return max(condition.correction().max_stretch for condition in conditions)

    def plan(self, shift: Shift, language: str = AUTO, expected: str | None = None) -> Plan:
        """`language` is the one that was heard. A language that was asked for wins."""
        chosen = self.routes(shift).to(language)
        language = chosen.language_code() or language
        if not self._knows(chosen.adapter, expected if language == AUTO else language):
            chosen = replace(chosen.with_front_end_of(Condition()), adapter=STARTER)
        return Plan(
            shift,
            chosen.correction(shift),
            language,
            chosen.hints(),
            chosen.translates,
            chosen.adapter or NO_ADAPTER,
            chosen.name or "",
            expected or "en",
        )

    def _knows(self, adapter: str | None, language: str | None) -> bool:
        """Whether its model does, where another model could take the language."""
        if not (self.chooses_model and adapter and language):
            return True
        if adapter == STARTER or language in EUROPEAN:
            return True
        card = starter_named(adapter) or _needed(self._registry).adapter(adapter)
        return not is_parakeet(card.base_model)

    def routes(self, heard: Shift | None = None) -> Routes:
        """Depth and gas choose, unless there are none or the voice that was `heard` denies them."""
        prior = self.condition.prior()
        denied = heard and (prior.shift is None or prior.is_contradicted_by(heard))
        shift = heard if denied else prior.shift

        def rank(saved: SavedCondition) -> tuple[float, bool, bool]:
            own = saved.condition.gas_shift()
            apart = NEAR if saved.name in self._for_any_depth else distance(shift, own)
            return apart, not saved.adapter, not saved.condition.language

        nearest: dict[str | None, Condition] = {}
        for saved, complete in sorted(self._candidates, key=lambda pair: rank(pair[0])):
            if rank(saved)[0] <= NEAR and None not in nearest:
                language = saved.condition.language_code()
                nearest.setdefault(language and language.partition("-")[0], complete)
        default = nearest.pop(None, self.condition)
        if language := self.condition.language_code():
            return Routes(nearest.get(language.partition("-")[0], default))
        return Routes(default, {code: near for code, near in nearest.items() if code})


def route(given: Condition, registry: Registry | None, model: str | None) -> Routes:
    """For a voice that is as `given` says."""
    return Router(given, registry, model).routes()


def voice_for(given: Condition, registry: Registry, heard: Shift | None = None) -> Path | None:
    """The generator that was named, or promoted in that condition or else in the nearest one."""
    if is_generator(given.adapter):
        return registry.generator(str(given.adapter))
    if given.name and (named := registry.find(given.name)):
        if named.voice:
            return registry.generator(named.voice)
        given = given.with_dive_of(named.condition)

    def apart(saved: SavedCondition) -> float:
        made_for = saved.condition.gas_shift()
        return distance(heard or given.gas_shift(), made_for) if made_for else NEAR

    near = [saved for saved in registry.conditions() if saved.voice and apart(saved) <= NEAR]
    return registry.generator(str(min(near, key=apart).voice)) if near else None


def for_listeners(given: Condition, registry: Registry) -> Condition:
    """With the correction that was asked for or else, in place of `envelope`, a promoted voice."""
    condition = given.over(registry.condition(given.name).condition) if given.name else given
    if given.adapter and not is_generator(given.adapter):
        raise BadInput(f"{given.adapter} is no generator, and changes no voice")
    is_open = not given.names_front_end and condition.front_end_label() == "envelope"
    is_wanted = given.adapter or is_open or condition.front_end == AMGAN
    if is_wanted and (generator := voice_for(given, registry)):
        condition = replace(given.over(_with_amgan(condition)), generator=generator)
    (condition := replace(condition, name=None, adapter=None)).correction()
    return condition


def _with_amgan(condition: Condition) -> Condition:
    return condition.with_front_end_of(Condition(front_end=AMGAN))


def distance(own: Shift | None, other: Shift | None) -> float:
    """As a share of `own`."""
    return abs(other.factor / own.factor - 1) if own and other else math.inf


def _needed(registry: Registry | None) -> Registry:
    if registry is None:
        raise BadInput("conditions and adapters need a registry")
    return registry


def _complete(
    given: Condition,
    saved: SavedCondition | None,
    registry: Registry | None,
    model: str | None,
    keep_dive: bool = False,
) -> Condition:
    base = saved.condition if saved else Condition()
    if keep_dive:
        base = Condition(
            language=base.language, vocabulary=base.vocabulary, task=base.task
        ).with_front_end_of(base)
    name = saved.name if saved else None
    version = given.adapter or (saved.adapter if saved else None)
    if version and not given.adapter:  # the condition's may be for the other task
        made_for = _needed(registry).adapter(version).condition
        version = version if made_for.translates == given.over(base).translates else None
    if version is None or version == NO_ADAPTER or is_generator(version):
        complete = given.over(_with_amgan(base) if is_generator(version) else base)
        if is_generator(version) and complete.front_end != AMGAN:
            raise BadInput(f"{version} is a generator, for the correction {AMGAN} alone")
        if complete.front_end == AMGAN and registry and not complete.generator:
            complete = replace(
                complete, generator=voice_for(replace(complete, name=name), registry)
            )
        suits = version is None and not complete.translates  # a starter only transcribes
        suits &= complete.correction().version == CORRECTION
        return replace(complete, name=name, adapter=STARTER if suits else None)

    if is_starter(version):
        starter = starter_for(model)
        if model and not (starter and version in (STARTER, starter.version)):
            raise BadInput(f"{model} has no adapter {version}; train one with --recipe starter")
        front_end, trained_on = Condition(), CORRECTION
    else:
        card = _needed(registry).adapter(version)
        if model and card.base_model != model:
            raise BadInput(f"adapter {version} is for {card.base_model}, not for {model}")
        front_end, trained_on = card.condition, card.correction
    complete = given.over(replace(base.with_front_end_of(front_end), task=front_end.task))
    if complete.translates != front_end.translates:
        raise BadInput(f"adapter {version} was not trained to {complete.task}")
    if (correction := complete.correction().version) != trained_on:
        raise BadInput(
            f"adapter {version} was trained on the correction {trained_on}, "
            f"and cannot run with {correction}"
        )
    return replace(complete, name=name, adapter=version)
