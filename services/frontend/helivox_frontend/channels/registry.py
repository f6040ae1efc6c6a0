"""The channels that a vessel has, from its file and through the API, and who changed them."""

import threading
from collections.abc import Callable
from copy import replace
from dataclasses import fields
from typing import Any

import psutil

from helivox.errors import BadInput
from helivox.live.channel import Channel
from helivox.live.entries import Kind
from helivox.live.sources.rtp import Rtp
from helivox.live.sources.sdp import Session
from helivox.messages import Code
from helivox.registry import Registry
from helivox_frontend.records.logbook import Logbook

MAX_CHANNELS = 64
_LONGEST_VALUE = 200
"""In the log, a page of which must fit one message."""
_FILE = "the vessel's file"

type Channels = dict[str, Channel]
type ByHand = dict[str, set[str]]
"""The settings that have just been set, by channel."""


class ChannelRegistry:
    def __init__(
        self, logbook: Logbook, registry: Registry, changed: Callable[[Channels, ByHand], None]
    ) -> None:
        self._logbook, self._registry, self._changed = logbook, registry, changed
        self.channels: Channels = logbook.kept("channels", Channels, {})
        declared: Channels = logbook.kept("declared", Channels, {})
        self.declared = {name: one for name, one in declared.items() if name in self.channels}
        self.file_is_missing = False
        self._lock = threading.Lock()

    def get(self, name: str) -> Channel:
        if not (channel := self.channels.get(name)):
            known = ", ".join(self.channels) or "none"
            raise BadInput(f"there is no channel {name[:80]!r}; the vessel has {known}")
        return channel

    def declare(self, declared: list[Channel]) -> None:
        """Take only what has changed in the file, so that a switch by hand outlasts a restart."""
        new = {channel.name: channel for channel in declared}
        channels = {n: c for n, c in self.channels.items() if n in new or n not in self.declared}
        for name, channel in new.items():
            if name in self.declared and name in channels:
                channels[name] = replace(channels[name], **_changes(self.declared[name], channel))
            else:
                channels[name] = channel
        with self._logbook.writing():
            self._store(channels, _FILE, check_conditions=False)
            self.declared = new
            self._logbook.keep("declared", new)

    def add(self, channel: Channel, who: str) -> None:
        with self._lock:
            if channel.name in self.channels:
                raise BadInput(Code.CHANNEL_EXISTS(name=channel.name), "name")
            self._store(self.channels | {channel.name: channel}, who)
            self._changed(self.channels, {})

    def update(self, name: str, changes: dict[str, Any], who: str) -> None:
        with self._lock:
            self._store(self.channels | {name: replace(self.get(name), **changes)}, who)
            self._changed(self.channels, {name: set(changes)})

    def remove(self, name: str, who: str) -> None:
        with self._lock:
            if self.get(name).name in self.declared and not self.file_is_missing:
                raise BadInput(Code.CHANNEL_DECLARED(name=name))
            self._store({key: one for key, one in self.channels.items() if key != name}, who)
            self.declared.pop(name, None)
            self._logbook.keep("declared", self.declared)
            self._changed(self.channels, {})

    def _store(self, channels: Channels, who: str, check_conditions: bool = True) -> None:
        if len(channels) > max(MAX_CHANNELS, len(self.channels)):
            raise BadInput(f"a vessel has at most {MAX_CHANNELS} channels")
        changed = [one for name, one in channels.items() if one != self.channels.get(name)]
        for channel in changed:
            channel.check()
            old = self.channels.get(channel.name)
            if check_conditions and channel.condition not in (None, old and old.condition):
                self._registry.condition(channel.condition or "")
        _check_no_loop(list(channels.values()))
        with self._logbook.writing():
            for channel in changed:
                text = _describe(self.channels.get(channel.name), channel)
                self._logbook.add(Kind.CHANGED, text, channel=channel.name, who=who)
            for name in self.channels.keys() - channels.keys():
                self._logbook.add(Kind.CHANGED, "removed", channel=name, who=who)
            self.channels = channels
            self._logbook.keep("channels", channels)


def _changes(old: Channel, new: Channel) -> dict[str, Any]:
    keys = [field.name for field in fields(Channel) if field.name != "name"]
    return {key: getattr(new, key) for key in keys if getattr(new, key) != getattr(old, key)}


def _describe(old: Channel | None, new: Channel) -> str:
    shown, keys = new.shown(), _changes(old or Channel("", ""), new)
    parts = (f"{key} {_in_words(getattr(shown, key))}" for key in keys)
    return ("" if old else "added: ") + ", ".join(parts)


def _in_words(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {True: "on", False: "off", None: "none"}[value]
    text = str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _check_no_loop(channels: list[Channel]) -> None:
    """A voice that came back in would be corrected twice, and recorded as raw."""
    taken = {
        (str(address), source.session.port)
        for channel in channels
        if isinstance(source := channel.open(), Rtp)
        for address in (
            _own() if source.session.address.is_unspecified else [source.session.address]
        )
    }
    for channel in channels:
        if channel.rtp_out:
            session = Session.parse(channel.rtp_out)
            if (target := (str(session.address), session.port)) in taken:
                raise BadInput(f"{channel.name!r} cannot send to {session}, which is in use")
            taken.add(target)


def _own() -> list[object]:
    addresses = [one.address for ones in psutil.net_if_addrs().values() for one in ones]
    return ["0.0.0.0", "::", *addresses]
