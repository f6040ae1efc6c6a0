"""`helivox conditions`."""

from typing import TYPE_CHECKING, Annotated

import typer

from helivox_cli import console
from helivox_cli import options as opt
from helivox_cli.trainer_access import Local, Server, Tls, connect

if TYPE_CHECKING:
    from helivox.condition import Condition

conditions = typer.Typer(
    name="conditions", description="Save dives under a name.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(metavar="CONDITION")]


@conditions.command("list")
def list_conditions(local: Local = False, server: Server = None, tls: Tls = False) -> None:
    """List the conditions, each with the front end and adapter that it runs."""
    with connect(local, server, tls) as client:
        cards, rows = {card.version: card.condition for card in client.adapters()}, []
        for saved in client.conditions():
            running = saved.condition.with_front_end_of(
                cards.get(saved.adapter or "", saved.condition)
            )
            rows.append((saved.name, *described(running), saved.adapter or "-", saved.voice or "-"))
    console.table(("condition", "dive", "language", "front end", "adapter", "voice"), rows)


@conditions.command()
def save(
    name: Name,
    depth: opt.Depth = None,
    o2: opt.O2 = None,
    n2: opt.N2 = None,
    shift: opt.Shift = None,
    air_channels: opt.AirChannels = None,
    front_end: opt.FrontEnd = None,
    speed: opt.Speed = None,
    schedule: opt.Schedule = None,
    language: opt.Language = None,
    task: opt.Task = None,
    vocabulary: opt.Vocabulary = None,
    local: Local = False,
    server: Server = None,
    tls: Tls = False,
) -> None:
    """Create a condition, or change the settings that you give. Its adapters stay."""
    given = opt.condition(
        depth,
        o2,
        n2,
        shift,
        air_channels,
        front_end,
        speed,
        schedule,
        language,
        vocabulary,
        task=task,
    )
    with connect(local, server, tls) as client:
        old = [saved.condition for saved in client.conditions() if saved.name == name]
        client.save_condition(name, given.over(*old) if old else given)


@conditions.command()
def delete(name: Name, local: Local = False, server: Server = None, tls: Tls = False) -> None:
    """Forget a condition. Its adapters stay in the registry."""
    with connect(local, server, tls) as client:
        client.delete_condition(name)


def described(condition: Condition) -> tuple[str, str, str]:
    shift = condition.gas_shift()
    parts = [f"{condition.depth_m:g} m"] if condition.depth_m is not None else []
    parts += [f"shift {shift.factor:.2f}"] if shift else []
    language = (condition.language or "any") + " to English" * condition.translates
    return ", ".join(parts), language, condition.front_end_label()
