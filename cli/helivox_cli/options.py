"""The flags that several commands share, and the objects that they stand for.

A flag is a plain assignment, since Typer overlooks what a `type` statement is annotated with.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from helivox.errors import BadInput
from helivox_cli.flags import Flags

if TYPE_CHECKING:
    from helivox.condition import Condition
    from helivox.transcript import Transcriber


def _option(panel: str, flag: str, metavar: str, text: str) -> Any:
    return typer.Option(
        flag, metavar=metavar, description=text, rich_help_panel=panel, show_default=False
    )


def _dive(flag: str, metavar: str, text: str) -> Any:
    return _option("The dive", flag, metavar, text)


def _recognition(flag: str, metavar: str, text: str) -> Any:
    return _option("Recognition", flag, metavar, text)


Depth = Annotated[
    float | None,
    _dive("--depth", "M", "Metres, if known. With no gas: air at 0, else 0.4 bar of oxygen."),
]
O2 = Annotated[float | None, _dive("--o2", "PCT", "Oxygen in the mix, in per cent.")]
N2 = Annotated[float | None, _dive("--n2", "PCT", "Nitrogen in the mix. The rest is helium.")]
Shift = Annotated[
    float | None, _dive("--shift", "K", "How far the formants rose. Else it is measured.")
]
AirChannels = Annotated[
    list[int] | None,
    _dive("--air-channel", "N", "A channel that needs no correction. May be repeated."),
]
FrontEnd = Annotated[
    str | None,
    _dive("--front-end", "NAME", "envelope (the default), amgan, physspeed, soft-das or none."),
]
Speed = Annotated[float | None, _dive("--speed", "S", "physspeed's factor; 1.7 by default.")]
Schedule = Annotated[
    str | None,
    _dive(
        "--schedule", "SHAPE", "For soft-das: sigmoid (the default), smoothstep, linear, binary."
    ),
]
Language = Annotated[
    str | None, _recognition("--language", "CODE", "Such as en, zh or zh-Hant. Else detected.")
]
Task = Annotated[str | None, _recognition("--task", "NAME", "transcribe, or translate to English.")]
Vocabulary = Annotated[
    list[str] | None,
    _recognition("--vocabulary", "WORDS", "Words to expect, with commas. May be repeated."),
]
Model = Annotated[
    str | None,
    _recognition(
        "--model", "NAME_OR_DIR", "A Whisper or Parakeet checkpoint. The default goes by language."
    ),
]
Name = Annotated[
    str | None, _dive("--condition", "NAME", "A saved condition, for whatever is not given here.")
]
Adapter = Annotated[
    str | None, _recognition("--adapter", "VERSION|none", "Else the nearest, or the starter.")
]
Channels = Annotated[
    list[int] | None,
    typer.Option(
        "--channel", metavar="N", description="Only this channel, from 1. May be repeated."
    ),
]
Manifest = Annotated[
    Path, typer.Argument(description="CSV, TSV or JSON Lines with audio and text.")
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", description="The text's encoding, if it is not UTF-8.")
]
Engine = Annotated[
    str | None,
    _recognition(
        "--engine", "NAME", "ctranslate2 or onnx for a CPU; torch, the default with a GPU."
    ),
]
Server = Annotated[
    str | None, _recognition("--server", "HOST:PORT", "Ask a running stack, not a local model.")
]
Tls = Annotated[
    bool, typer.Option("--tls", description="Use TLS to the server.", rich_help_panel="Recognition")
]
Input = Annotated[
    Path, typer.Argument(metavar="IN", description="A recording; - is standard input.")
]
Output = Annotated[
    Path,
    typer.Argument(metavar="OUT", description="A .wav, .flac, .mp3, .m4a, .ogg or .opus file."),
]


def condition(
    depth: Depth = None,
    o2: O2 = None,
    n2: N2 = None,
    shift: Shift = None,
    air_channels: AirChannels = None,
    front_end: FrontEnd = None,
    speed: Speed = None,
    schedule: Schedule = None,
    language: Language = None,
    task: Task = None,
    vocabulary: Vocabulary = None,
    saved: Name = None,
    adapter: Adapter = None,
) -> Condition:
    from helivox.acoustics.corrections import physspeed
    from helivox.condition import Condition

    return Condition(
        *(depth, o2, n2, shift, language, front_end, speed),
        schedule=physspeed.Schedule(schedule) if schedule else None,
        vocabulary=phrases(vocabulary or []),
        air_channels=tuple(air_channels or ()),
        name=saved,
        adapter=adapter,
        task=task,
    )


GAS = "depth", "o2", "n2", "shift"
CORRECTION = "front_end", "speed", "schedule"
RECOGNITION = "language", "task", "vocabulary", "saved", "adapter"
Dive = Annotated["Condition", Flags(condition, *GAS, "language")]


def phrases(lists: list[str]) -> tuple[str, ...]:
    return tuple(phrase for one in lists for phrase in re.split("[,，、\n]", one))


def choice(flag: str, value: str, table: dict[str, Any]) -> str:
    if value not in table:
        raise BadInput(f"{flag} {value!r} is not one of {', '.join(table)}")
    return value


def source(path: Path) -> Path:
    return Path("/dev/stdin") if str(path) == "-" else path


def model_name(model: str | None) -> str | None:
    from helivox.recognition import checkpoints

    return model and checkpoints.model_name(model)


@dataclass(frozen=True)
class Recognition:
    model: Model = None
    engine: Engine = None
    server: Server = None
    tls: Tls = False

    @property
    def pinned_model(self) -> str | None:
        """The one that a server must run."""
        return self.model if self.server else None

    @contextmanager
    def transcriber(self, given: Condition, whole: bool = False) -> Iterator[Transcriber]:
        from helivox.runtime.settings import Settings

        settings = Settings.load()
        if self.server:
            from helivox.client import Client

            if whole:
                raise BadInput("--whole-clips works only in-process, without --server")
            with Client(self.server, settings.key, self.tls, settings.tls_ca) as client:
                yield client
            return
        from helivox.pipeline import Pipeline
        from helivox.pipeline.routing import route
        from helivox.recognition.checkpoints import DEFAULT_MODEL
        from helivox.recognition.defaults import preferred
        from helivox.recognition.local import LocalRecogniser
        from helivox.recognition.starters import STARTER
        from helivox.registry import Registry

        registry, model = Registry(settings.store), self.model or settings.model or DEFAULT_MODEL
        first: str | None = STARTER
        wanted = preferred(None)
        with suppress(BadInput):  # a manifest's rows may complete it
            usual = route(given, registry, model_name(model)).default
            first, wanted = usual.adapter, preferred(usual.language_code(), usual.translates)
        engine = self.engine or settings.engine
        recogniser = LocalRecogniser.load(
            model, engine, settings.threads, adapters=registry.lora, first=first, preferred=wanted
        )
        yield Pipeline(recogniser, registry, whole)
        recogniser.close()  # not after Ctrl-C or a failure, which should not wait for a batch
