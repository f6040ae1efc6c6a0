"""`helivox transcribe`."""

from pathlib import Path
from typing import Annotated

import typer

from helivox.errors import BadInput, HelivoxError
from helivox_cli import console
from helivox_cli import options as opt


def transcribe(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", description="Recordings; - is standard input."),
    ],
    output_format: Annotated[
        str, typer.Option("--format", metavar="NAME", description="text, jsonl, srt or vtt.")
    ] = "text",
    channels: opt.Channels = None,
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
    saved: opt.Name = None,
    adapter: opt.Adapter = None,
    model: opt.Model = None,
    engine: opt.Engine = None,
    server: opt.Server = None,
    tls: opt.Tls = False,
) -> None:
    """Print what was said in recordings of helium speech."""
    from helivox.audio.decoding import estimate_duration
    from helivox.formats.transcripts import FORMATS
    from helivox.transcript import AudioInfo, Notice, Options, transcribe_all

    condition = opt.condition(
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
        saved,
        adapter,
        task,
    )
    condition.check()
    form = FORMATS[opt.choice("--format", output_format, FORMATS)]
    if len(files) > 1 and not form.holds_many_files:
        raise BadInput(f"subtitles belong to one recording; give one file for {output_format}")

    failed = False
    options = Options(tuple(channels or ()), model=model if server else None)
    recordings = [(opt.source(file), condition) for file in files]
    with (
        opt.transcriber(condition, server, tls, model, engine) as transcriber,
        console.progress() as bar,
    ):
        step = bar.add_task("", total=len(files))
        for done, events in enumerate(transcribe_all(transcriber, recordings, options)):
            file = files[done]
            bar.update(step, completed=done, description=console.printable(file.name))
            duration = None if bar.disable else estimate_duration(file)
            try:
                for event in events:
                    if isinstance(event, AudioInfo):
                        name = (
                            str(file) if output_format == "jsonl" else console.printable(str(file))
                        )
                        writer = form(name, len(files) > 1, name_channel=event.channels > 1)
                        console.result(writer.header)
                    elif isinstance(event, Notice):
                        console.notice(f"{file}: {event.message}")
                    else:
                        console.result(writer.render(event))
                        if duration:
                            bar.update(step, completed=done + min(event.end / duration, 1))
            except HelivoxError as error:
                console.failure(f"{file}: {error}")
                failed = True
    raise typer.Exit(int(failed))
