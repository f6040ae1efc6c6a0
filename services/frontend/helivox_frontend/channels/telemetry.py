"""Text lines from a telemetry link, for as long as it takes."""

import logging
import re
import selectors
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack

from helivox.audio.samples import Seconds
from helivox.live.telemetry import Link
from helivox.runtime.sockets import address_family

_TICK: Seconds = 0.2
_RETRY: Seconds = 1.0
_SILENT: Seconds = 30.0
"""A converter that loses power never closes its connection."""
_LONGEST_LINE = 4_096
_MOST_SENDERS = 16

log = logging.getLogger(__name__)


def lines(link: Link) -> Iterator[str | None]:
    """None while nothing comes."""
    told = None
    while True:
        try:
            yield from _datagrams(link) if link.kind == "udp" else _streams(link)
        except OSError as error:
            if told != (told := str(error)):
                log.warning("Telemetry on %s:%s: %s", link.host, link.port, error)
        yield None
        time.sleep(_RETRY)


class _Splitter:
    def __init__(self) -> None:
        self._rest = b""
        self.has_line_ends = False

    def push(self, data: bytes) -> list[str]:
        *whole, self._rest = re.split(rb"[\r\n\x03]+", self._rest + data)
        self.has_line_ends |= bool(whole)
        if len(self._rest) > _LONGEST_LINE:
            whole, self._rest = [*whole, b"?"], b"?"  # malformed, and so is what follows
        return [line.decode("utf-8", "replace") for line in whole]


def _address(link: Link) -> tuple[socket.AddressFamily, tuple[str, int]]:
    return address_family(link.host), (link.host, link.port)


def _datagrams(link: Link) -> Iterator[str | None]:
    """A sender that ends its lines may split them anywhere. Otherwise a datagram is a line."""
    family, address = _address(link)
    senders: dict[object, _Splitter] = {}
    with socket.socket(family, socket.SOCK_DGRAM) as line:
        line.bind(address)
        line.settimeout(_TICK)
        while True:
            try:
                data, sender = line.recvfrom(2**16)
            except TimeoutError:
                yield None
                continue
            splitter = senders[sender] = senders.pop(sender, _Splitter())
            if len(senders) > _MOST_SENDERS:
                del senders[next(iter(senders))]
            yield from splitter.push(data)
            if not splitter.has_line_ends:
                yield from splitter.push(b"\n")
                splitter.has_line_ends = False


def _streams(link: Link) -> Iterator[str | None]:
    family, address = _address(link)
    peers: dict[socket.socket, tuple[_Splitter, float]] = {}
    with ExitStack() as resources:
        waiting = resources.enter_context(selectors.DefaultSelector())
        resources.callback(lambda: list(map(socket.socket.close, peers)))

        def welcome(peer: socket.socket) -> None:
            waiting.register(peer, selectors.EVENT_READ)
            peers[peer] = _Splitter(), time.monotonic()

        server = None
        if link.kind == "tcp":
            welcome(socket.create_connection(address, 5))
        else:
            server = resources.enter_context(socket.create_server(address, family=family))
            waiting.register(server, selectors.EVENT_READ)
        while server or peers:
            ready = {key.fileobj for key, _ in waiting.select(_TICK)}
            for peer, (splitter, heard) in list(peers.items()):
                data = _receive(peer) if peer in ready else None
                if data:
                    peers[peer] = splitter, time.monotonic()
                    yield from splitter.push(data)
                elif data is not None or time.monotonic() - heard > _SILENT:
                    waiting.unregister(peer)
                    del peers[peer]
                    peer.close()
            if server and server in ready:
                peer, _ = server.accept()
                welcome(peer) if len(peers) < _MOST_SENDERS else peer.close()
            yield None


def _receive(peer: socket.socket) -> bytes:
    try:
        return peer.recv(2**16)
    except OSError:
        return b""
