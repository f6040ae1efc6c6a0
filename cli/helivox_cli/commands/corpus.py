"""`helivox corpus`."""

from pathlib import Path
from typing import Annotated

import typer

from helivox.errors import BadInput
from helivox_cli import options as opt
from helivox_cli import terminal


def corpus(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="FOLDER...", description="Recordings, each beside its .txt."),
    ],
    given: opt.Dive,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", description="The manifest to write.")
    ] = Path("manifest.csv"),
    encoding: opt.Encoding = None,
) -> None:
    """Make a manifest from folders of recordings and text files."""
    from helivox.corpus.folders import collect, manifest_text, summary

    given.gas_shift()
    rows, unlabelled = collect(folders, given, encoding)
    try:
        text = manifest_text(rows, output.parent).encode()
        with output.open("xb") as file:  # one that is there may have been edited by hand
            file.write(text)
    except OSError as error:
        raise BadInput.from_os_error(error, output) from None
    except UnicodeError:
        raise BadInput("a file's name is not UTF-8; rename it") from None
    for audio in unlabelled:
        terminal.notice(f"{audio}: left out, since it has no text file")
    terminal.notice(f"{output} lists {len(rows)} recordings: {summary(rows)}.")
