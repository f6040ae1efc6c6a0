"""Which source and which telemetry link feed which channels. Several may share one."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from helivox.errors import BadInput, Cancelled
from helivox.live.channel import Channel
from helivox.live.sources.kinds import LiveSource
from helivox.live.sources.reconnection import Feed
from helivox.live.sources.recorded import Sent
from helivox.live.sources.timeline import Block
from helivox.live.telemetry import Link
from helivox_frontend.channels.buffers import SourceReader
from helivox_frontend.channels.runner import ChannelRunner
from helivox_frontend.channels.telemetry import lines


@dataclass(eq=False)
class _Input:
    source: LiveSource
    feed: Feed = field(default_factory=Feed)
    sender: object = None
    sent_until: float = 0.0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self.reader: SourceReader[Block] = SourceReader(
            "source", lambda: self.feed.follow(self.source)
        )


class Inputs:
    def __init__(self) -> None:
        self._inputs: dict[str, _Input] = {}
        self._links: dict[Link, SourceReader[str]] = {}

    def connect(self, runners: list[ChannelRunner]) -> None:
        """Open what is new, close what is no longer wanted, and leave the rest running."""
        old, inputs = set(self._inputs.values()), dict[str, _Input]()
        for runner in runners:
            source = _source(runner.channel)
            same = (one for one in (*old, *inputs.values()) if one.source == source)
            inputs[runner.channel.name] = next(same, None) or _Input(source)
        for one in old - set(inputs.values()):
            one.reader.stop()
        for one in set(inputs.values()):
            one.reader.takers = [
                runner.push for runner in runners if inputs[runner.channel.name] is one
            ]
            if one not in old and not isinstance(one.source, Sent):
                one.reader.start()
        self._inputs = inputs

        readers = [
            (Link.parse(url), runner) for runner in runners if (url := runner.channel.telemetry)
        ]
        links = {
            link: self._links.get(link) or SourceReader("telemetry", partial(lines, link))
            for link, _ in readers
        }
        for link in self._links.keys() - links.keys():
            self._links[link].stop()
        for link, reader in links.items():
            reader.takers = [runner.read for own, runner in readers if own == link]
            if link not in self._links:
                reader.start()
        self._links = links

    def feed(self, channel: str) -> Feed:
        return self._inputs[channel].feed

    def send(self, channel: str, sent: Sent) -> None:
        """The newest sender wins, since an older one may be a connection that has silently died."""
        one = self._inputs[channel]
        if not isinstance(one.source, Sent):
            raise BadInput(f"the source of {channel!r} is {one.source}, not grpc")
        one.sender = sent

        def own(blocks: Iterable[Block | None]) -> Iterator[Block | None]:
            for block in blocks:
                with one.lock:
                    if one.sender is not sent:
                        raise Cancelled(f"another caller now sends to {channel!r}")
                    one.sent_until = block.end if block else one.sent_until
                    yield block

        if not one.reader.hand_on(own(Feed(one.sent_until).once(sent))):
            raise Cancelled(f"the source of {channel!r} has been changed or removed")


def _source(channel: Channel) -> LiveSource:
    return Sent(name=channel.own_source) if channel.source == "grpc" else channel.open()
