"""`helivox up` and `helivox serve`."""

import importlib
import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from helivox.errors import Cancelled, HelivoxError
from helivox_cli import console
from helivox_cli import options as opt

if TYPE_CHECKING:
    from helivox.cluster.settings import Settings

_SERVICES = {"frontend": "helivox_frontend.server", "asr": "helivox_asr.server"}

Host = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Where to listen. Beyond loopback it needs an API key."),
]


def up(
    data_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the stack keeps its logs.")
    ] = None,
    model: opt.Model = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Transcribe a bundled, simulated dive once it is up.")
    ] = False,
    host: Host = None,
) -> None:
    """Run Redis, the recognition pool and the front end on this machine, until Ctrl-C."""
    from helivox.cluster.serving import stop_signal
    from helivox.cluster.settings import Settings
    from helivox_cli.stack import Stack, prepare

    settings = Settings.load(data_dir=data_dir, model=model, host=host)
    prepare(settings)
    console.notice(f"Starting. The logs are in {settings.data_dir / 'logs'}.")
    stack = Stack(settings, stop_signal())
    with suppress(Cancelled), stack.running():
        speech, http = settings.address(settings.speech_port), settings.address(settings.http_port)
        console.result(f"Helivox is ready: speech gRPC on {speech}, metrics on {http}\n")
        if demo:
            _demo(settings)
        stack.supervise()


def _demo(settings: "Settings") -> None:
    from helivox.client import Client
    from helivox.condition import Condition
    from helivox.formats import Format
    from helivox.samples import DIVE_200M
    from helivox.transcript import Segment

    console.notice("A simulated dive at 200 m, through gRPC, Redis and Ray Serve:")
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    server = settings.model_copy(update={"host": host}).address(settings.speech_port)
    text = Format(DIVE_200M.name, name_file=False, name_channel=False)
    try:
        with Client(server, settings.key, tls_ca=settings.tls_ca or settings.tls_cert) as client:
            for event in client.transcribe(DIVE_200M, Condition(depth_m=200)):
                if isinstance(event, Segment):
                    console.result(text.render(event))
    except HelivoxError as error:
        console.failure(f"the demo failed: {error}")
    console.notice("Still serving. Ctrl-C stops everything.")


def serve(
    service: Annotated[str, typer.Argument(metavar="frontend|asr")],
    model: opt.Model = None,
    host: Host = None,
) -> None:
    """Run one service, with its settings from HELIVOX_* variables."""
    from helivox.cluster.settings import Settings

    settings = Settings.load(model=model, host=host)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", force=True)
    importlib.import_module(_SERVICES[opt.choice("service", service, _SERVICES)]).serve(settings)
