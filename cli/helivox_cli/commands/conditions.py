"""`helivox conditions`."""

from typing import TYPE_CHECKING, Annotated

import typer

from helivox_cli import options as opt
from helivox_cli import terminal
from helivox_cli.flags import Flags
from helivox_cli.trainer_access import Trainer

if TYPE_CHECKING:
    from helivox.condition import Condition

conditions = typer.Typer(
    name="conditions", description="Save dives under a name.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(metavar="CONDITION")]


@conditions.command("list")
def list_conditions(where: Trainer) -> None:
    """List the conditions, each with the correction and adapter that it runs."""
    with where.connect() as client:
        cards, rows = {card.version: card.condition for card in client.adapters()}, []
        for saved in client.conditions():
            running = saved.condition.with_front_end_of(
                cards.get(saved.adapter or "", saved.condition)
            )
            rows.append((saved.name, *described(running), saved.adapter or "-", saved.voice or "-"))
    terminal.table(("condition", "dive", "language", "correction", "adapter", "voice"), rows)


@conditions.command()
def save(
    name: Name,
    given: Annotated[
        Condition,
        Flags(
            opt.condition,
            *opt.GAS,
            "air_channels",
            *opt.CORRECTION,
            "language",
            "task",
            "vocabulary",
        ),
    ],
    where: Trainer,
) -> None:
    """Create a condition, or change the settings that you give. Its adapters stay."""
    with where.connect() as client:
        old = [saved.condition for saved in client.conditions() if saved.name == name]
        client.save_condition(name, given.over(*old) if old else given)


@conditions.command()
def delete(name: Name, where: Trainer) -> None:
    """Forget a condition. Its adapters stay in the registry."""
    with where.connect() as client:
        client.delete_condition(name)


def described(condition: Condition) -> tuple[str, str, str]:
    shift = condition.gas_shift()
    parts = [f"{condition.depth_m:g} m"] if condition.depth_m is not None else []
    parts += [f"shift {shift.factor:.2f}"] if shift else []
    language = (condition.language or "any") + " to English" * condition.translates
    return ", ".join(parts), language, condition.front_end_label()
