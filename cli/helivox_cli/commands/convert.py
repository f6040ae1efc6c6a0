"""`helivox unscramble` and `helivox simulate`: one recording in, one out."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from helivox.errors import BadInput
from helivox_cli import options as opt
from helivox_cli import terminal
from helivox_cli.flags import Flags

if TYPE_CHECKING:
    from helivox.audio.samples import Seconds
    from helivox.condition import Condition
    from helivox.pipeline.conversion import Progress


def unscramble(
    source: opt.Input,
    target: opt.Output,
    given: Annotated[
        Condition, Flags(opt.condition, *opt.GAS, "air_channels", *opt.CORRECTION, "saved")
    ],
    adapter: Annotated[
        str | None, typer.Option(metavar="VERSION", description="A generator of your own.")
    ] = None,
) -> None:
    """Correct a recording of helium speech, for listening."""
    from helivox.pipeline import conversion
    from helivox.pipeline.routing import for_listeners
    from helivox.registry import Registry
    from helivox.runtime.settings import Settings

    condition = for_listeners(replace(given, adapter=adapter), Registry(Settings.load().store))
    condition.check()
    with _rewriting(source, target) as progress:
        for notice in conversion.unscramble(opt.source(source), target, condition, progress):
            terminal.notice(f"{source}: {notice.message}")


def simulate(
    source: opt.Input,
    target: opt.Output,
    given: Annotated[Condition, Flags(opt.condition, *opt.GAS)],
    rate: Annotated[
        int,
        typer.Option(metavar="HZ", ge=8_000, le=192_000, description="The output's sample rate."),
    ] = 48_000,
    noise: Annotated[
        float, typer.Option(metavar="DBFS", ge=-200, le=0, description="The level of the hiss.")
    ] = -55.0,
    seed: Annotated[int, typer.Option(ge=0, description="For the hiss.")] = 0,
) -> None:
    """Make simulated helium speech from speech in air."""
    from helivox.pipeline import conversion

    gas = given.gas_shift()
    if gas is None:
        raise BadInput("what depth should be simulated? Give --depth in metres")
    with _rewriting(source, target) as progress:
        conversion.simulate(opt.source(source), target, gas, rate, noise, seed, progress)


@contextmanager
def _rewriting(source: Path, target: Path) -> Iterator[Progress]:
    from helivox.audio.decoding import estimate_duration
    from helivox.audio.encoding import partial_path

    with terminal.progress() as bar:

        def abandon(number: int, _: object) -> None:
            """Ends the program here, since an exception would be lost inside FFmpeg."""
            with suppress(OSError):
                partial_path(target).unlink()
            bar.stop()
            os._exit(128 + number)

        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, abandon)
        task = bar.add_task(terminal.printable(source.name), total=estimate_duration(source))

        def advance(duration: Seconds) -> None:
            bar.advance(task, duration)

        try:
            yield advance
        except BadInput as error:
            raise BadInput(f"{source}: {error}") from None
