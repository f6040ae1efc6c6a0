"""`helivox unscramble` and `helivox simulate`: one recording in, one out."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from helivox.errors import BadInput
from helivox_cli import console
from helivox_cli import options as opt

if TYPE_CHECKING:
    from helivox.audio.samples import Seconds
    from helivox.pipeline.conversion import Progress


def unscramble(
    source: opt.Input,
    target: opt.Output,
    depth: opt.Depth = None,
    o2: opt.O2 = None,
    n2: opt.N2 = None,
    shift: opt.Shift = None,
    air_channels: opt.AirChannels = None,
    front_end: opt.FrontEnd = None,
    speed: opt.Speed = None,
    schedule: opt.Schedule = None,
    saved: opt.Name = None,
    adapter: Annotated[
        str | None, typer.Option(metavar="VERSION", description="A generator of your own.")
    ] = None,
) -> None:
    """Correct a recording of helium speech, for listening."""
    from helivox.pipeline import conversion
    from helivox.pipeline.routing import for_listeners
    from helivox.registry import Registry
    from helivox.runtime.settings import Settings

    given = opt.condition(
        depth, o2, n2, shift, air_channels, front_end, speed, schedule, name=saved, adapter=adapter
    )
    condition = for_listeners(given, Registry(Settings.load().store))
    condition.check()
    with _rewriting(source, target) as progress:
        for message in conversion.unscramble(opt.source(source), target, condition, progress):
            console.notice(f"{source}: {message}")


def simulate(
    source: opt.Input,
    target: opt.Output,
    depth: opt.Depth = None,
    o2: opt.O2 = None,
    n2: opt.N2 = None,
    shift: opt.Shift = None,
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

    gas = opt.condition(depth, o2, n2, shift).gas_shift()
    if gas is None:
        raise BadInput("what depth should be simulated? Give --depth in metres")
    with _rewriting(source, target) as progress:
        conversion.simulate(opt.source(source), target, gas, rate, noise, seed, progress)


@contextmanager
def _rewriting(source: Path, target: Path) -> Iterator[Progress]:
    from helivox.audio.decoding import estimate_duration
    from helivox.audio.encoding import partial_path

    with console.progress() as bar:

        def abandon(number: int, _: object) -> None:
            """Ends the program here, since an exception would be lost inside FFmpeg."""
            with suppress(OSError):
                partial_path(target).unlink()
            bar.stop()
            os._exit(128 + number)

        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, abandon)
        task = bar.add_task(console.printable(source.name), total=estimate_duration(source))

        def advance(duration: Seconds) -> None:
            bar.advance(task, duration)

        try:
            yield advance
        except BadInput as error:
            raise BadInput(f"{source}: {error}") from None
