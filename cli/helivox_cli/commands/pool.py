"""`helivox pool`."""

from typing import Annotated

import typer

from helivox.errors import BadInput
from helivox_cli import terminal
from helivox_cli.trainer_access import RunningTrainer


def pool(
    where: RunningTrainer,
    scale: Annotated[
        str | None,
        typer.Option(
            metavar="N|auto", description="So many replicas, or as many as the backlog needs."
        ),
    ] = None,
) -> None:
    """Show or set the size of the recognition pool."""
    if scale not in (None, "auto") and not str(scale).isdecimal():
        raise BadInput(f"--scale takes a number of replicas or auto, not {scale!r}")
    with where.connect() as client:
        if scale is None:
            size = client.pool()
        else:
            size = client.scale_pool(None if scale == "auto" else int(scale))
    rule = "by hand" if size.by_hand else f"by the backlog, {size.least} to {size.most}"
    row = size.replicas, size.wanted, rule, size.backlog
    terminal.table(("replicas", "wanted", "scaled", "backlog"), [list(map(str, row))])
