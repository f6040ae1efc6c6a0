"""`helivox up` and `helivox serve`."""

import os
import pkgutil
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from helivox.errors import Cancelled
from helivox.runtime import logs
from helivox_cli import options as opt
from helivox_cli import terminal

_SERVICES = {
    "frontend": "helivox_frontend.server:serve",
    "asr": "helivox_asr.server:serve",
    "trainer": "helivox_trainer.api.server:serve",
    "worker": "helivox_trainer.api.server:serve_worker",
}

Host = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", description="Where to listen. Beyond loopback it needs an API key."
    ),
]
Channels = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", description="The live channels; channels.toml in the data folder."
    ),
]


def up(
    data_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", description="Where the stack keeps all that it stores."),
    ] = None,
    model: opt.Model = None,
    engine: opt.Engine = None,
    demo: Annotated[
        bool,
        typer.Option("--demo", description="Play a simulated dive, and open the console on it."),
    ] = False,
    host: Host = None,
    channels: Channels = None,
) -> None:
    """Run Redis and all the services on this machine, until Ctrl-C."""
    from helivox.rpc.serving import stop_signal
    from helivox.runtime.settings import Settings
    from helivox_cli.stack import Stack, prepare

    settings = Settings.load(
        data_dir=data_dir, model=model, engine=engine, host=host, channels=channels
    )
    prepare(settings)
    terminal.notice(f"Starting. The logs are in {settings.data_dir / 'logs'}.")
    stack = Stack(settings, stop_signal())
    with suppress(Cancelled), stack.running(), ExitStack() as held:
        page = f"http{'s' * bool(settings.tls_cert)}://{settings.own_address(settings.http_port)}"
        apis = map(settings.address, (settings.speech_port, settings.training_port))
        ready = "Helivox is ready: the console on {}, speech gRPC on {}, training gRPC on {}\n"
        terminal.result(ready.format(page, *apis))
        if demo:
            from helivox_cli.demo import playing, transcribe_sample

            held.enter_context(playing(settings))
            if terminal.on_screen() and os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
                webbrowser.open(page)
            transcribe_sample(settings)
            terminal.notice(f"Still serving, with the console on {page}. Ctrl-C stops everything.")
        stack.supervise()


def serve(
    service: Annotated[str, typer.Argument(metavar="frontend|asr|trainer|worker")],
    model: opt.Model = None,
    engine: opt.Engine = None,
    host: Host = None,
    channels: Channels = None,
) -> None:
    """Run one service, with its settings from HELIVOX_* variables."""
    from helivox.runtime.settings import Settings

    settings = Settings.load(model=model, engine=engine, host=host, channels=channels)
    logs.write_json(opt.choice("service", service, _SERVICES))
    pkgutil.resolve_name(_SERVICES[service])(settings)
