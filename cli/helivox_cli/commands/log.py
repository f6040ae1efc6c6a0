"""`helivox log`."""

from pathlib import Path
from typing import Annotated

import typer

from helivox.errors import BadInput
from helivox_cli import options as opt
from helivox_cli import terminal
from helivox_cli.vessel_access import (
    Channels,
    EntryId,
    Format,
    RunningVessel,
    Since,
    Until,
    Vessel,
    moment,
    print_entries,
)

log = typer.Typer(
    name="log", description="Search, correct and export the log.", no_args_is_help=True
)


@log.command()
def search(
    vessel: Vessel,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[WORDS]...", description="All must be there; those in quotes, together."
        ),
    ] = None,
    channels: Channels = None,
    kinds: Annotated[
        list[str] | None,
        typer.Option(
            "--kind", metavar="KIND", description="Such as caption or alert. May be repeated."
        ),
    ] = None,
    since: Since = None,
    until: Until = None,
    last: Annotated[
        int, typer.Option(metavar="N", ge=0, description="Only the latest so many.")
    ] = 0,
    form: Format = "text",
) -> None:
    """Find what was said, in English or Chinese. With no words, list everything."""
    from helivox.live.entries import Kind, Query

    known = {kind.value: kind for kind in Kind if kind != Kind.INTERIM}
    query = Query(
        " ".join(f'"{word}"' if " " in word and '"' not in word else word for word in words or ()),
        tuple(channels or ()),
        tuple(known[opt.choice("--kind", kind, known)] for kind in kinds or ()),
        moment(since),
        moment(until, is_end=True),
        last=last,
    )
    with vessel.reader() as records:
        print_entries(records.search(query), form)


@log.command()
def follow(
    vessel: RunningVessel,
    channels: Channels = None,
    after: Annotated[
        int | None, typer.Option(metavar="ID", description="Else from now on.")
    ] = None,
    interims: Annotated[bool, typer.Option("--interims", description="Guesses too.")] = False,
    form: Format = "text",
) -> None:
    """Print captions, alerts and all else as they come, until Ctrl-C."""
    with vessel.connect() as client:
        entries = client.follow(after, channels or (), interims)
        print_entries((e for e in entries if e.id or e.text or form != "text"), form)


@log.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", description="A new or empty folder.")],
    vessel: Vessel,
    since: Since = None,
    until: Until = None,
    channels: Channels = None,
) -> None:
    """Save a range of time as raw and corrected audio, subtitles, CSV and checksums."""
    from helivox.live.entries import Query
    from helivox.live.export_download import save_export

    query = Query("", tuple(channels or ()), (), moment(since), moment(until, is_end=True))
    with vessel.reader() as records, terminal.progress(estimate=False) as bar:
        bar.add_task("Exporting", total=None)
        names = save_export(records.export(query), folder)
    terminal.result("".join(terminal.printable(str(folder / name)) + "\n" for name in names))
    if not any(name.endswith(".flac") for name in names):
        terminal.notice("No audio is kept from that range.")


@log.command()
def clip(
    entry: EntryId,
    output: Annotated[Path, typer.Argument(metavar="OUT", description="Such as clip.flac.")],
    vessel: Vessel,
) -> None:
    """Save the raw audio of one utterance."""
    from helivox.audio.decoding import read_audio
    from helivox.audio.encoding import write_audio

    with vessel.reader() as records:
        samples, rate = read_audio(records.clip(entry))
    write_audio(output, [samples], rate, channels=1, exact=output.suffix.lower() == ".flac")


@log.command()
def correct(
    entry: EntryId,
    text: Annotated[str, typer.Argument(metavar="TEXT", description="What was really said.")],
    vessel: RunningVessel,
) -> None:
    """Correct a caption. Its original text and its audio are kept for good."""
    with vessel.connect() as client:
        print_entries([client.correct(entry, text)])


@log.command()
def hold(
    reason: Annotated[str, typer.Argument(metavar="REASON")],
    vessel: RunningVessel,
    since: Since = None,
    until: Until = None,
) -> None:
    """Stop the deletion of audio: of all that there is and will be, unless a range is given."""
    if not reason.strip():
        raise BadInput("give a reason, by which the hold will be known")
    with vessel.connect() as client:
        print_entries([client.hold(reason, moment(since), moment(until, is_end=True))])


@log.command()
def holds(vessel: RunningVessel, form: Format = "text") -> None:
    """List the holds that stand."""
    from helivox.live.entries import Kind, Query

    with vessel.connect() as client:
        print_entries(client.search(Query(kinds=(Kind.HOLD,), only_open=True)), form)


@log.command()
def release(entry: EntryId, vessel: RunningVessel) -> None:
    """End a hold. Audio that only it has kept is deleted within a minute."""
    with vessel.connect() as client:
        print_entries([client.release(entry)])
