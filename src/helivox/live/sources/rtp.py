"""Receiving RTP (RFC 3550).

PyAV decodes, but the socket is ours. FFmpeg's receiver neither counts bad packets nor follows a
sender that has restarted, and it answers with reports, which a listen-only tap must not.
"""

import socket
import struct
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import av

from helivox.audio.decoding import AsFloats
from helivox.audio.encoding import layout_of
from helivox.audio.samples import Seconds
from helivox.live.sources.sdp import Address, Payload, Session
from helivox.live.sources.timeline import Piece
from helivox.runtime.sockets import address_family

HEADER = struct.Struct("!BBHII")
_WAIT: Seconds = 0.2
"""For a packet that later ones have overtaken."""
_TAKE_OVER: Seconds = 0.3
_FAR: Seconds = 2.0
_REPORTS = range(72, 77)  # RTCP on the same port
_BUFFER_BYTES = 2**22


@dataclass(frozen=True)
class Rtp:
    session: Session
    interface: Address | None = None
    """This machine's address on the network that carries a multicast group."""

    def __str__(self) -> str:
        return str(self.session)

    def pieces(self, skipped: Counter[str]) -> Iterator[Piece | None]:
        receiver, only = Receiver(self.session, skipped), self.session.sender()
        with udp_socket(self.session.address) as line:
            self._bind(line)
            yielded = time.monotonic()
            while True:
                try:
                    packet, (sender, *_) = line.recvfrom(2**16)
                except TimeoutError:
                    pieces = []
                else:
                    is_admitted = only is None or sender == str(only)
                    pieces = list(receiver.push(packet, time.monotonic())) if is_admitted else []
                now = time.monotonic()
                if pieces:
                    yielded = now
                    yield from pieces
                elif now - yielded >= _WAIT:  # or packets of no use would keep it from being closed
                    yielded = now
                    yield from receiver.release(now)
                    yield None

    def _bind(self, line: socket.socket) -> None:
        group = self.session.address
        line.settimeout(_WAIT)
        line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        line.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, group.is_multicast)
        line.bind((str(group), self.session.port))
        if group.is_multicast and group.version == 4:
            membership = group.packed + (self.interface.packed if self.interface else bytes(4))
            line.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
        elif group.is_multicast:
            line.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, group.packed + bytes(4))


def udp_socket(address: Address) -> socket.socket:
    return socket.socket(address_family(str(address)), socket.SOCK_DGRAM)


class Receiver:
    """Packets in, in any order; pieces out, in the order of their timestamps."""

    def __init__(self, session: Session, skipped: Counter[str]) -> None:
        self._payloads, self._skipped = session.payloads, skipped
        self._stream: _Stream | None = None

    def push(self, packet: bytes, now: Seconds) -> Iterator[Piece]:
        try:
            kind, stamp, sender, data = _parse(packet)
            payload = None if kind in _REPORTS else self._payloads[kind]
            if payload and len(data) % ((payload.sample_bytes or 0) * payload.tracks or 1):
                raise ValueError
        except ValueError, LookupError, struct.error:
            self._skipped["malformed"] += 1
            return
        if not payload:
            return
        stream = self._stream
        if not stream or not stream.owns((sender, kind), stamp):
            if stream and now - stream.heard < _TAKE_OVER:
                self._skipped["stray"] += 1
                return
            yield from self.release(float("inf"))
            # Far from the last stream's positions, so that no timeline takes it for more of that.
            origin = stream.position + 1000 if stream else 0.0
            stream = self._stream = _Stream((sender, kind), payload, stamp, origin)
        if not stream.add(stamp, data, now):
            self._skipped["late"] += 1
        yield from self.release(now)

    def release(self, now: Seconds) -> Iterator[Piece]:
        while self._stream and (stamp := self._stream.due(now)) is not None:
            try:
                yield from self._stream.decode(stamp)
            except av.FFmpegError:
                self._skipped["malformed"] += 1


class _Stream:
    """One sender's packets. Its timestamps count from the first, and do not wrap."""

    def __init__(self, key: tuple[int, int], payload: Payload, first: int, origin: Seconds) -> None:
        self._key, self._payload, self._first, self._origin = key, payload, first, origin
        self._decoder = cast(av.AudioCodecContext, av.CodecContext.create(payload.codec, "r"))
        self._decoder.sample_rate = payload.rate
        # Opus that is stereo without saying so must not be mixed down.
        self._decoder.layout = layout_of(2 if payload.codec == "libopus" else payload.tracks)
        self._floats = AsFloats()
        self._waiting: dict[int, tuple[Seconds, bytes]] = {}
        self._next = self._slack = 0
        self.heard = self._in_order = 0.0

    @property
    def position(self) -> Seconds:
        return self._origin + self._next / self._payload.clock_rate

    def owns(self, key: tuple[int, int], stamp: int) -> bool:
        return key == self._key and abs(self._ahead(stamp)) < _FAR * self._payload.clock_rate

    def add(self, stamp: int, data: bytes, now: Seconds) -> bool:
        """Whether it came in time."""
        if in_time := (ahead := self._ahead(stamp)) >= -self._slack:
            self._waiting[self._next + ahead], self.heard = (now, data), now
            self._in_order = now if ahead <= self._slack else self._in_order
        return in_time

    def due(self, now: Seconds) -> int | None:
        if not self._waiting:
            return None
        stamp = min(self._waiting)
        is_next = stamp <= self._next + self._slack
        # While packets come in order, one that is ahead of them has a wrong timestamp.
        waited = now - max(self._waiting[stamp][0], self._in_order)
        return stamp if is_next or waited >= _WAIT else None

    def decode(self, stamp: int) -> Iterator[Piece]:
        payload, (_, data) = self._payload, self._waiting.pop(stamp)
        for frame in self._decoder.decode(av.Packet(data)):
            self._next, ticks = stamp, frame.samples * payload.clock_rate // payload.rate
            position, self._slack = self.position, ticks // 2
            self._next = stamp = stamp + ticks
            samples = self._floats(frame).T[: payload.tracks]
            yield Piece(samples, payload.rate, position, frame.samples / payload.rate / 2)

    def _ahead(self, stamp: int) -> int:
        return (stamp - self._first - self._next + 2**31) % 2**32 - 2**31


def _parse(packet: bytes) -> tuple[int, int, int, bytes]:
    """The payload's type, the timestamp, the sender's number and the payload."""
    flags, kind, _, stamp, sender = HEADER.unpack_from(packet)
    start = HEADER.size + 4 * (flags & 0x0F)
    if flags & 0x10:
        start += 4 + 4 * struct.unpack_from("!H", packet, start + 2)[0]
    end = len(packet) - (packet[-1] if flags & 0x20 else 0)
    if flags >> 6 != 2 or (end <= start and kind & 0x7F not in _REPORTS):
        raise ValueError
    return kind & 0x7F, stamp, sender, packet[start:end]
