"""Groups of flags that reach a command as one object, which Typer has no way to declare."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any


class Flags:
    """Annotates a parameter that `make` builds. Its own parameters, or those named, are flags."""

    def __init__(self, make: Callable[..., object], *names: str) -> None:
        self.make = make
        self.parameters = [one for one in _parameters(make) if not names or one.name in names]


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """A parameter that has `Flags`, or whose type is a dataclass, becomes those flags."""
    own, groups = [], {}
    for parameter in _parameters(command):
        kind = parameter.annotation
        is_group = isinstance(kind, type) and is_dataclass(kind)
        match [Flags(kind)] if is_group else list(getattr(kind, "__metadata__", ())):
            case [Flags() as flags]:
                groups[parameter.name] = flags
            case _:
                own.append(parameter)

    @functools.wraps(command)
    def expanded(**given: Any) -> None:
        for name, flags in groups.items():
            given[name] = flags.make(**{one.name: given.pop(one.name) for one in flags.parameters})
        command(**given)

    own += [one for flags in groups.values() for one in flags.parameters]
    expanded.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    expanded.__annotations__ = {one.name: one.annotation for one in own}
    return expanded


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    found = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    return [one.replace(kind=one.KEYWORD_ONLY) for one in found.values()]
