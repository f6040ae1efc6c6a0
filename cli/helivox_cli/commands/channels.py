"""`helivox channels`."""

import json
import struct
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from helivox.errors import BadInput
from helivox_cli import options as opt
from helivox_cli import terminal
from helivox_cli.flags import Flags
from helivox_cli.vessel_access import (
    RunningVessel,
)

channels = typer.Typer(
    name="channels", description="Set up the live channels.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(metavar="NAME")]
Track = Annotated[int | None, typer.Option(metavar="N", description="Of the source, from 1.")]
Recording = Annotated[bool | None, typer.Option("--recording/--no-recording", show_default=False)]
Captions = Annotated[bool | None, typer.Option("--captions/--no-captions", show_default=False)]
Others = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        description="Any key of channels.toml. With no value, its default.",
    ),
]


def _settings(
    track: Track = None,
    depth: opt.Depth = None,
    o2: opt.O2 = None,
    n2: opt.N2 = None,
    shift: opt.Shift = None,
    language: opt.Language = None,
    saved: opt.Name = None,
    recording: Recording = None,
    captions: Captions = None,
    others: Others = None,
) -> dict[str, Any]:
    """Under their keys in channels.toml. None stands for the default."""
    flags: dict[str, Any] = {
        "track": track,
        "depth_m": depth,
        "o2_pct": o2,
        "n2_pct": n2,
        "shift": shift,
    }
    flags |= {
        "language": language,
        "condition": saved,
        "recording": recording,
        "captions": captions,
    }
    settings = {key: value for key, value in flags.items() if value is not None}
    for other in others or ():
        key, is_pair, value = other.partition("=")
        if not is_pair or key == "name":
            raise BadInput(f"--set takes KEY=VALUE, for any key but name; not {key!r}")
        settings[key] = (opt.phrases([value]) if key == "vocabulary" else value) if value else None
    return settings


@channels.command("list")
def list_channels(
    vessel: RunningVessel,
    as_json: Annotated[bool, typer.Option("--json", description="With every setting.")] = False,
) -> None:
    """Show the channels and their health."""
    with vessel.connect() as client:
        statuses = client.channels()
    if as_json:
        terminal.result(
            json.dumps(list(map(asdict, statuses)), ensure_ascii=False, indent=1) + "\n"
        )
        return
    rows = [
        (
            s.channel.name,
            s.channel.source,
            str(s.channel.track),
            "" if s.depth_m is None else f"{s.depth_m:g} m",
            f"{s.shift:.2f}",
            f"{s.level_dbfs:.0f} dB" if s.level_dbfs is not None else "no audio",
            *("on" if switch else "off" for switch in (s.channel.recording, s.channel.captions)),
            "; ".join(filter(None, (*s.alarms, s.problem))),
        )
        for s in statuses
    ]
    names = "channel", "source", "track", "depth", "shift", "level", "recording", "captions"
    terminal.table((*names, "faults"), rows)


@channels.command()
def add(
    name: Name,
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", description="An .sdp file, rtsp://…, alsa:CARD, grpc, or a recording."
        ),
    ],
    vessel: RunningVessel,
    settings: Annotated[dict[str, Any], Flags(_settings)],
) -> None:
    """Add a channel. It is recorded and captioned from now on, and after every restart."""
    from helivox.live.channels_file import make_channel

    given = {"name": name, "source": source} | settings
    channel = make_channel({k: v for k, v in given.items() if v is not None})
    with vessel.connect() as client:
        client.add_channel(channel)


@channels.command("set")
def change(
    name: Name, vessel: RunningVessel, settings: Annotated[dict[str, Any], Flags(_settings)]
) -> None:
    """Change a channel while it runs."""
    from helivox.live.channels_file import check_keys, make_channel

    check_keys(settings)
    if not settings:
        raise BadInput("give a setting to change, such as --depth 120")
    given = make_channel(
        {"name": name, "source": ""} | {k: v for k, v in settings.items() if v is not None}
    )
    with vessel.connect() as client:
        client.update_channel(given.name, **{key: getattr(given, key) for key in settings})


@channels.command()
def remove(name: Name, vessel: RunningVessel) -> None:
    """Remove a channel. Its log and its audio stay."""
    with vessel.connect() as client:
        client.remove_channel(name)


@channels.command()
def send(
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", description="- is standard input.")],
    vessel: RunningVessel,
) -> None:
    """Play audio into a channel whose source is grpc."""
    with vessel.connect() as client:
        client.send(name, opt.source(file))


@channels.command()
def voice(
    name: Name,
    vessel: RunningVessel,
    raw: Annotated[bool, typer.Option("--raw", description="Without the correction.")] = False,
) -> None:
    """Write a channel's corrected voice to standard output, as WAV for a player."""
    if sys.stdout.isatty():
        raise BadInput("pipe this into a player, such as `aplay` or `ffplay -nodisp -`")
    with vessel.connect() as client:
        first_rate = None
        for samples, rate, _ in client.voice(name, raw):
            if first_rate is None:
                first_rate, unknown = rate, 2**32 - 1
                layout = 16, 1, 1, rate, 2 * rate, 2, 16
                header = b"RIFF", unknown, b"WAVEfmt ", *layout, b"data", unknown
                sys.stdout.buffer.write(struct.pack("<4sI8sIHHIIHH4sI", *header))
            if rate != first_rate:
                raise BadInput("the channel's sample rate has changed")
            sys.stdout.buffer.write((samples * 2**15).astype("<i2").tobytes())
            sys.stdout.buffer.flush()
