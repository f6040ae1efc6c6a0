"""A typed client for a vessel's live channels, log and alerts."""

import itertools
import logging
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import numpy as np

from helivox.audio.decoding import RawFormat
from helivox.audio.samples import Samples
from helivox.audio.sources import Source, chunks_of
from helivox.errors import Overloaded, Unavailable
from helivox.live.channel import Channel, ChannelStatus
from helivox.live.entries import Entry, Phrase, Query
from helivox.rpc import convert, mapping
from helivox.rpc.connection import Connection
from helivox.v1 import live_pb2
from helivox.v1.live_pb2_grpc import LiveServiceStub

_RETRY_S = 0.5

log = logging.getLogger(__name__)


class LiveClient(Connection):
    default_server = "127.0.0.1:50051"
    _messages, _stub = live_pb2, LiveServiceStub

    def channels(self) -> list[ChannelStatus]:
        return [mapping.read(one, ChannelStatus) for one in self._call("ListChannels").channels]

    def add_channel(self, channel: Channel) -> None:
        self._call("AddChannel", channel=channel)

    def update_channel(self, name: str, **changes: Any) -> None:
        """None puts a setting back to its default."""
        channel = {"name": name} | {key: mapping.write(value) for key, value in changes.items()}
        self._call("UpdateChannel", channel=channel, update_mask={"paths": list(changes)})

    def remove_channel(self, name: str) -> None:
        self._call("RemoveChannel", name=name)

    def send(self, channel: str, source: Source, raw: RawFormat | None = None) -> None:
        """Returns when all has been played into the channel, in real time."""
        first = live_pb2.SendAudioRequest(
            channel=channel, explicit_decoding_config=convert.write_raw(raw)
        )
        audio = (live_pb2.SendAudioRequest(audio=chunk) for chunk in chunks_of(source))
        self._send("SendAudio", itertools.chain([first], audio))

    def voice(self, channel: str, raw: bool = False) -> Iterator[tuple[Samples, int, datetime]]:
        """Samples, with their rate and the time of the first."""
        for part in self._stream("StreamVoice", channel=channel, raw=raw):
            samples = np.frombuffer(part.audio, "<i2") / np.float32(2**15)
            yield samples.astype(np.float32), part.sample_rate_hertz, mapping.moment(part.time)

    def follow(
        self, after: int | None = None, channels: Iterable[str] = (), interims: bool = False
    ) -> Iterator[Entry]:
        """The log from the id `after`, or from now on. It carries on after a disconnect."""
        wanted, is_up = {"channels": list(channels), "interims": interims}, None
        while True:
            try:
                for response in self._stream("Subscribe", after=after, **wanted):
                    after, is_up = response.cursor, True
                    yield from (mapping.read(entry, Entry) for entry in response.entries)
            except (Unavailable, Overloaded) as error:
                if is_up is None:
                    raise
                if is_up:
                    log.warning("The connection is lost, and is being tried again: %s", error)
                is_up = False
            time.sleep(_RETRY_S)

    def search(self, query: Query) -> Iterator[Entry]:
        for response in self._stream("SearchLog", query=query):
            yield from (mapping.read(entry, Entry) for entry in response.entries)

    def export(self, query: Query) -> Iterator[tuple[str, bytes]]:
        """Each file's name with its next bytes. `export_download.save_export` takes this."""
        return ((r.piece.name, r.piece.data) for r in self._stream("ExportLog", query=query))

    def clip(self, entry: int, corrected: bool = False) -> bytes:
        """An utterance as FLAC: as it came in, or as a listener hears it."""
        return bytes(self._call("GetClip", id=entry, corrected=corrected).flac)

    def correct(self, entry: int, text: str) -> Entry:
        return self._entry("CorrectCaption", id=entry, text=text)

    def acknowledge(self, entry: int) -> Entry:
        return self._entry("Acknowledge", id=entry)

    def hold(
        self, reason: str, since: datetime | None = None, until: datetime | None = None
    ) -> Entry:
        return self._entry("SetHold", reason=reason, since=since, until=until)

    def release(self, hold: int) -> Entry:
        return self._entry("ReleaseHold", id=hold)

    def phrases(self) -> list[Phrase]:
        return [mapping.read(phrase, Phrase) for phrase in self._call("ListPhrases").phrases]

    def save_phrase(self, phrase: Phrase) -> None:
        self._call("SavePhrase", phrase=phrase)

    def delete_phrase(self, text: str) -> None:
        self._call("DeletePhrase", text=text)

    def _entry(self, method: str, **fields: object) -> Entry:
        return mapping.read(self._call(method, **fields).entry, Entry)
