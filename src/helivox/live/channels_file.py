"""The file that declares a vessel's channels, in TOML."""

import difflib
import tomllib
from collections.abc import Iterable
from copy import replace
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from helivox.errors import BadInput
from helivox.formats.tables import read_text
from helivox.live.channel import Channel
from helivox.live.sources.kinds import source_text
from helivox.store.files import schema

_KEYS = [field.name for field in fields(Channel)]
_TEXTS = {field.name for field in fields(Channel) if field.type in (str, str | None)}
_SWITCHES = {field.name for field in fields(Channel) if field.type is bool}
# The line itself is not shown, since it may hold a password.
_SYNTAX = 'write values as in "sdp/panel.sdp", 142.5 and false, with plain quotes and spaces'


def read_channels(path: Path) -> list[Channel]:
    try:
        document = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not TOML: {error}; {_SYNTAX}") from None
    tables = document.pop("channel", None)
    if not (tables or document):  # as a failed save leaves it, which must not remove them all
        raise BadInput(
            f"{path} declares no channel; if that is meant, delete the file and remove the channels"
        )
    if document or not (isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise BadInput(f"{path}: begin each channel with the line [[channel]]")
    channels: dict[str, Channel] = {}
    for number, table in enumerate(tables, start=1):
        try:
            channel = make_channel(table, path.parent)
            channel.check()
            if channels.setdefault(channel.name, channel) is not channel:
                raise BadInput("another channel has the same name")
        except BadInput as error:
            raise BadInput(f"{path}: channel {table.get('name', number)!r}: {error}") from None
    return list(channels.values())


def check_keys(keys: Iterable[str]) -> None:
    for key in set(keys).difference(_KEYS):
        near = difflib.get_close_matches(key.lower(), _KEYS, 1, cutoff=0.5)
        raise BadInput(f"there is no setting {key[:80]!r}" + "".join(f"; is it {n}?" for n in near))


def make_channel(settings: dict[str, Any], folder: Path = Path()) -> Channel:
    """From what a user wrote. The files that it names are looked for in `folder`."""
    check_keys(settings)
    typed = {key: _typed(key, value) for key, value in settings.items()}
    try:
        channel: Channel = schema(Channel).validate_python(typed)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].lower().replace("valid tuple", 'list such as ["a", "b"]')
        raise BadInput(f"{first['loc'][0]}: {cause}") from None
    return replace(
        channel,
        name=" ".join(channel.name.split()),
        source=channel.source and _source(channel.source, folder),
        rtp_out=_source(channel.rtp_out, folder) if channel.rtp_out else None,
    )


def _typed(key: str, value: object) -> object:
    if isinstance(value, bool) and key not in _SWITCHES:  # shift = true would be 1: no correction
        raise BadInput(f"{key} is not a switch; give it a value, or leave it out")
    if key in _TEXTS and isinstance(value, int):
        return str(value)
    return value.strip() if key.endswith("_field") and isinstance(value, str) else value


def _source(given: str, folder: Path) -> str:
    """The file may have been written on Windows."""
    return source_text(given if ":" in given else given.replace("\\", "/"), folder)
