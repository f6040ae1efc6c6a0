"""Which saved condition, front end and adapter a request gets."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace

from helivox.condition import NO_ADAPTER, Condition
from helivox.errors import BadInput
from helivox.registry import Registry, SavedCondition

NEAR = 0.15
"""How far a saved condition's shift may lie from a request's, as a share of the request's."""


@dataclass(frozen=True)
class Routes:
    """Complete conditions: their `adapter` is a version or None."""

    default: Condition
    by_language: dict[str, Condition] = field(default_factory=dict)
    """For a request whose language is still to be detected."""

    def to(self, language: str) -> Condition:
        return self.by_language.get(language, self.default)

    @property
    def max_stretch(self) -> float:
        conditions = self.default, *self.by_language.values()
        return max(condition.make_front_end().max_stretch for condition in conditions)


def route(given: Condition, registry: Registry | None, model: str | None) -> Routes:
    """`model` is the one that the recogniser runs."""
    given.check()
    if not given.name and given.adapter in (None, NO_ADAPTER):
        default = replace(given, adapter=None)
        if given.adapter or not registry:
            return Routes(default)
        nearest = _nearest(given, registry, model)
        default = nearest.pop(None, default)
        if language := given.language_code():
            return Routes(nearest.get(language.partition("-")[0], default))
        return Routes(default, {code: near for code, near in nearest.items() if code})
    if registry is None:
        raise BadInput("conditions and adapters need a registry")
    saved = registry.condition(given.name) if given.name else None
    return Routes(_complete(given, saved, registry, model))


def distance(given: Condition, other: Condition) -> float:
    """Between their shifts, as a share of `given`'s."""
    own, theirs = given.gas_shift(), other.gas_shift()
    return abs(theirs.factor / own.factor - 1) if own and theirs else math.inf


def _nearest(
    given: Condition, registry: Registry, model: str | None
) -> dict[str | None, Condition]:
    """For each language, the nearest saved condition that can serve `given`."""

    def rank(saved: SavedCondition) -> tuple[float, bool, bool]:
        return distance(given, saved.condition), not saved.adapter, not saved.condition.language

    nearest: dict[str | None, Condition] = {}
    for saved in sorted(registry.conditions(), key=rank):
        if distance(given, saved.condition) <= NEAR and None not in nearest:
            language = saved.condition.language_code()
            with suppress(BadInput):  # its adapter is for another model or front end
                own = _complete(given, saved, registry, model, keep_dive=True)
                nearest.setdefault(language and language.partition("-")[0], own)
    return nearest


def _complete(
    given: Condition,
    saved: SavedCondition | None,
    registry: Registry,
    model: str | None,
    keep_dive: bool = False,
) -> Condition:
    base = saved.condition if saved else Condition()
    if keep_dive:
        base = Condition(language=base.language, vocabulary=base.vocabulary).with_front_end_of(base)
    version = given.adapter or (saved.adapter if saved else None)
    adapter = None if version in (None, NO_ADAPTER) else registry.adapter(str(version))
    complete = replace(
        given.over(base.with_front_end_of(adapter.condition if adapter else base)),
        name=saved.name if saved else None,
        adapter=adapter.version if adapter else None,
    )
    correction = complete.make_front_end().correction
    if adapter and model and adapter.base_model != model:
        raise BadInput(f"adapter {version} is for {adapter.base_model}, not for {model}")
    if adapter and adapter.correction != correction:
        raise BadInput(
            f"adapter {version} was trained on the front end {adapter.correction}, "
            f"and cannot run with {correction}"
        )
    return complete
