"""`helivox alerts`."""

from typing import Annotated

import typer

from helivox_cli import terminal
from helivox_cli.vessel_access import (
    Format,
    RunningVessel,
    print_entries,
)

alerts = typer.Typer(
    name="alerts", description="Acknowledge alerts, and edit their phrases.", no_args_is_help=True
)

Text = Annotated[str, typer.Argument(metavar="PHRASE")]


@alerts.command("list")
def list_alerts(vessel: RunningVessel, form: Format = "text") -> None:
    """List the alerts and alarms that nobody has acknowledged."""
    from helivox.live.entries import WARNINGS, Query

    with vessel.connect() as client:
        print_entries(client.search(Query(kinds=WARNINGS, only_open=True)), form)


@alerts.command()
def ack(
    entries: Annotated[list[int], typer.Argument(metavar="ID...")], vessel: RunningVessel
) -> None:
    """Acknowledge alerts or alarms."""
    with vessel.connect() as client:
        print_entries(map(client.acknowledge, entries))


@alerts.command()
def phrases(vessel: RunningVessel) -> None:
    """List the phrases that raise an alert."""
    with vessel.connect() as client:
        rows = [(p.text, "yes" * p.hold, "yes" * p.everyday) for p in client.phrases()]
    terminal.table(("phrase", "holds audio", "everyday"), rows)


@alerts.command()
def add_phrase(
    text: Text,
    vessel: RunningVessel,
    hold: Annotated[bool, typer.Option(description="Keep the audio around its alerts.")] = True,
    everyday: Annotated[
        bool,
        typer.Option(
            "--everyday", description="An ordinary word, which counts only if called out."
        ),
    ] = False,
) -> None:
    """Add a phrase, or change one."""
    from helivox.live.entries import Phrase

    with vessel.connect() as client:
        client.save_phrase(Phrase(text, hold, everyday))


@alerts.command()
def remove_phrase(text: Text, vessel: RunningVessel) -> None:
    """Remove a phrase."""
    with vessel.connect() as client:
        client.delete_phrase(text)
