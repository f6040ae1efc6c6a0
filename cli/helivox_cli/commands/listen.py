"""`helivox listen`."""

import json
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from helivox.errors import BadInput
from helivox_cli import options as opt
from helivox_cli import terminal
from helivox_cli.flags import Flags
from helivox_cli.vessel_access import Vessel

if TYPE_CHECKING:
    from helivox.condition import Condition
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
    condition: Annotated[Condition, Flags(opt.condition, *opt.GAS, *opt.RECOGNITION)],
    vessel: Vessel,
    output_format: Annotated[
        str, typer.Option("--format", metavar="NAME", description="text or jsonl.")
    ] = "text",
    channels: opt.Channels = None,
    interface: Annotated[
        str | None, typer.Option(metavar="ADDRESS", description="This machine's, for multicast.")
    ] = None,
    model: opt.Model = None,
    engine: opt.Engine = None,
) -> None:
    """Caption one live source in the terminal. Nothing is recorded, and no alert is raised."""
    from helivox.live.sources.kinds import parse_source, source_text
    from helivox.live.sources.recorded import Sent
    from helivox.live.sources.tap import Tap
    from helivox.runtime.settings import Settings
    from helivox.transcript import Options

    condition.check()
    as_json = opt.choice("--format", output_format, {"text": 0, "jsonl": 1}) == "jsonl"
    if isinstance(live := parse_source(source_text(source), interface), Sent):
        raise BadInput("to see what is sent over gRPC, use `helivox log follow`")
    with vessel.address(Settings.load()) as address:
        recognition = opt.Recognition(model, engine, None if vessel.local else address, vessel.tls)
        with recognition.transcriber(condition) as transcriber:
            terminal.notice(f"Listening to {live}.")
            tap, pinned = Tap(live), recognition.pinned_model
            options = Options(
                tuple(channels or ()), tap.layout, True, None, pinned, terminal.on_screen()
            )
            _print(transcriber.transcribe(tap.chunks(), condition, options), tap, source, as_json)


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
    with terminal.status_lines() as show:
        for event in events:
            if isinstance(event, Notice):
                guesses.clear()
                terminal.notice(event.message)
            elif isinstance(event, Segment) and not event.final:
                guesses[event.channel] = text.render(event).rstrip() + " …"
            elif isinstance(event, Segment):
                guesses.pop(event.channel, None)
                time = stamp(tap.origin + timedelta(seconds=event.start))
                if as_json:
                    line = json.dumps(fields(event) | {"time": time}, ensure_ascii=False)
                else:
                    line = terminal.printable(f"{time[11:19]}Z {text.render(event).rstrip()}")
                terminal.result(line + "\n")
            show(guesses.values())
