"""Sending one voice as the RTP stream that an SDP describes."""

import secrets
import socket
from typing import Any, cast

import av
import numpy as np

from helivox.audio.encoding import layout_of
from helivox.audio.samples import Seconds, to_samples
from helivox.live.sources.rtp import HEADER, udp_socket
from helivox.live.sources.sdp import Address, Session
from helivox.live.sources.timeline import Block

_PACKET: Seconds = 0.02
_MOST_BYTES = 1200
_OPUS_BITS = 64_000


class RtpSender:
    """It never waits: a packet that cannot be sent raises OSError."""

    def __init__(self, session: Session, interface: Address | None = None) -> None:
        self._session, self._interface = session, interface
        self._kind, self._payload = next((k, p) for k, p in session.payloads.items() if p)
        payload = self._payload
        self._encoder = cast(av.AudioCodecContext, av.CodecContext.create(payload.codec, "w"))
        self._encoder.sample_rate, self._encoder.layout = payload.rate, layout_of(payload.tracks)
        self._encoder.format = "s32" if payload.sample_bytes == 3 else "s16"
        self._size = to_samples(_PACKET, payload.rate)
        if payload.codec == "libopus":
            self._encoder.bit_rate = _OPUS_BITS
        while self._size * payload.tracks * (payload.sample_bytes or 0) > _MOST_BYTES:
            self._size //= 2
        self._sender, self._stamp, self._number = map(secrets.randbits, (32, 32, 16))
        self._framer: Any = None
        self._rate, self._end = 0, 0.0
        self._line: socket.socket | None = None

    def send(self, block: Block) -> None:
        payload, encoder = self._payload, self._encoder
        if self._rate and not block.follows:
            self._stamp += max(to_samples(block.start - self._end, payload.clock_rate), 0)
        line = self._line = self._line or self._open()
        if block.rate != self._rate:
            self._framer = av.AudioResampler(
                encoder.format, encoder.layout, payload.rate, self._size
            )
        self._rate, self._end = block.rate, block.end
        voice = np.clip(block.samples[0], -1, 1).repeat(payload.tracks)
        frame = av.AudioFrame.from_ndarray(voice[None], "flt", layout_of(payload.tracks))
        frame.sample_rate = block.rate
        for whole in self._framer.resample(frame):
            whole.pts = None
            for packet in encoder.encode(whole):
                self._number += 1
                self._stamp += self._size * payload.clock_rate // payload.rate
                header = 0x80, self._kind, self._number % 2**16, self._stamp % 2**32, self._sender
                target = str(self._session.address), self._session.port
                line.sendto(HEADER.pack(*header) + bytes(packet), target)

    def close(self) -> None:
        if self._line:
            self._line.close()

    def _open(self) -> socket.socket:
        line = udp_socket(self._session.address)
        line.setblocking(False)
        if self._session.address.is_multicast and self._session.address.version == 4:
            line.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, self._session.ttl)
            if self._interface:
                interface = self._interface.packed
                line.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, interface)
        return line
