"""`helivox transcribe`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from helivox.errors import BadInput, HelivoxError
from helivox_cli import options as opt
from helivox_cli import terminal
from helivox_cli.flags import Flags

if TYPE_CHECKING:
    from helivox.condition import Condition


def transcribe(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", description="Recordings; - is standard input."),
    ],
    condition: Annotated[Condition, Flags(opt.condition)],
    recognition: opt.Recognition,
    output_format: Annotated[
        str, typer.Option("--format", metavar="NAME", description="text, jsonl, srt or vtt.")
    ] = "text",
    channels: opt.Channels = None,
) -> None:
    """Print what was said in recordings of helium speech."""
    from helivox.audio.decoding import estimate_duration
    from helivox.formats.transcripts import FORMATS
    from helivox.transcript import AudioInfo, Notice, Options, transcribe_all

    condition.check()
    form = FORMATS[opt.choice("--format", output_format, FORMATS)]
    if len(files) > 1 and not form.holds_many_files:
        raise BadInput(f"subtitles belong to one recording; give one file for {output_format}")

    failed = False
    options = Options(tuple(channels or ()), model=recognition.pinned_model)
    recordings = [(opt.source(file), condition) for file in files]
    with (
        recognition.transcriber(condition) as transcriber,
        terminal.progress() as bar,
    ):
        step = bar.add_task("", total=len(files))
        for done, events in enumerate(transcribe_all(transcriber, recordings, options)):
            file = files[done]
            bar.update(step, completed=done, description=terminal.printable(file.name))
            duration = None if bar.disable else estimate_duration(file)
            try:
                for event in events:
                    if isinstance(event, AudioInfo):
                        name = (
                            str(file) if output_format == "jsonl" else terminal.printable(str(file))
                        )
                        writer = form(name, len(files) > 1, name_channel=event.channels > 1)
                        terminal.result(writer.header)
                    elif isinstance(event, Notice):
                        terminal.notice(f"{file}: {event.message}")
                    else:
                        terminal.result(writer.render(event))
                        if duration:
                            bar.update(step, completed=done + min(event.end / duration, 1))
            except HelivoxError as error:
                terminal.failure(f"{file}: {error}")
                failed = True
    raise typer.Exit(int(failed))
