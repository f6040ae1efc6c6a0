"""`helivox listen`."""

import json
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from helivox.errors import BadInput
from helivox_cli import console
from helivox_cli import options as opt
from helivox_cli.trainer_access import check_one_place
from helivox_cli.vessel_access import Server, front_end

if TYPE_CHECKING:
    from helivox.live.sources.tap import Tap
    from helivox.transcript import Transcription


def listen(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            description="An .sdp file, rtsp://…, alsa:CARD, or a recording to replay.",
        ),
    ],
    output_format: Annotated[
        str, typer.Option("--format", metavar="NAME", description="text or jsonl.")
    ] = "text",
    channels: opt.Channels = None,
    interface: Annotated[
        str | None, typer.Option(metavar="ADDRESS", description="This machine's, for multicast.")
    ] = None,
    depth: opt.Depth = None,
    o2: opt.O2 = None,
    n2: opt.N2 = None,
    shift: opt.Shift = None,
    language: opt.Language = None,
    task: opt.Task = None,
    vocabulary: opt.Vocabulary = None,
    saved: opt.Name = None,
    adapter: opt.Adapter = None,
    model: opt.Model = None,
    engine: opt.Engine = None,
    local: Annotated[
        bool, typer.Option("--local", description="Run the model here.", rich_help_panel="Where")
    ] = False,
    server: Server = None,
    tls: opt.Tls = False,
) -> None:
    """Caption one live source in the terminal. Nothing is recorded, and no alert is raised."""
    from helivox.live.sources.kinds import parse_source, source_text
    from helivox.live.sources.recorded import Sent
    from helivox.live.sources.tap import Tap
    from helivox.runtime.settings import Settings
    from helivox.transcript import Options

    condition = opt.condition(
        depth,
        o2,
        n2,
        shift,
        language=language,
        vocabulary=vocabulary,
        name=saved,
        adapter=adapter,
        task=task,
    )
    condition.check()
    as_json = opt.choice("--format", output_format, {"text": 0, "jsonl": 1}) == "jsonl"
    if isinstance(live := parse_source(source_text(source), interface), Sent):
        raise BadInput("to see what is sent over gRPC, use `helivox log follow`")
    check_one_place(local, server)
    with (
        front_end(server, Settings.load()) as address,
        opt.transcriber(condition, None if local else address, tls, model, engine) as ear,
    ):
        console.notice(f"Listening to {live}.")
        tap = Tap(live)
        options = Options(
            tuple(channels or ()),
            tap.layout,
            True,
            None,
            None if local else model,
            console.on_screen(),
        )
        _print(ear.transcribe(tap.chunks(), condition, options), tap, source, as_json)


def _print(events: Transcription, tap: Tap, source: str, as_json: bool) -> None:
    from helivox.formats.transcripts import Format, JsonLines
    from helivox.live.entries import stamp
    from helivox.transcript import Notice, Segment

    name = str(tap.source) if "://" in source else source
    text, fields = (
        Format(name, False, tap.layout.channels > 1),
        JsonLines(name, False, False).fields,
    )
    guesses: dict[int, str] = {}
    with console.status_lines() as show:
        for event in events:
            if isinstance(event, Notice):
                guesses.clear()
                console.notice(event.message)
            elif isinstance(event, Segment) and not event.final:
                guesses[event.channel] = text.render(event).rstrip() + " …"
            elif isinstance(event, Segment):
                guesses.pop(event.channel, None)
                time = stamp(tap.origin + timedelta(seconds=event.start))
                if as_json:
                    line = json.dumps(fields(event) | {"time": time}, ensure_ascii=False)
                else:
                    line = console.printable(f"{time[11:19]}Z {text.render(event).rstrip()}")
                console.result(line + "\n")
            show(guesses.values())
