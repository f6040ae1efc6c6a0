"""A named voice on the vessel's comms: where it comes from, and what is done with it."""

import math
from copy import replace
from dataclasses import dataclass

from helivox.acoustics.gas import Gas
from helivox.audio.decoding import MAX_CHANNELS
from helivox.audio.samples import Seconds
from helivox.condition import Condition
from helivox.errors import BadInput, checking
from helivox.live.sources.kinds import LiveSource, parse_source
from helivox.live.sources.rtp import Rtp
from helivox.live.sources.sdp import Session, ip_address
from helivox.live.telemetry import Layout, Link
from helivox.messages import Code

_LONGEST_NAME = 64
_LONGEST_SETTING = 500
_LONGER = {"source": 20_000, "rtp_out": 20_000, "vocabulary": 10_000}


@dataclass(frozen=True)
class Channel:
    """The fields are those of the vessel's file; docs/integration.md explains them."""

    name: str
    source: str
    """As `source_text` gives it."""
    track: int = 1
    interface: str | None = None

    depth_m: float | None = None
    o2_pct: float | None = None
    n2_pct: float | None = None
    shift: float | None = None
    language: str | None = None
    condition: str | None = None
    vocabulary: tuple[str, ...] = ()

    recording: bool = True
    captions: bool = True
    rtp_out: str | None = None
    silence_alarm_s: Seconds = 60.0

    telemetry: str | None = None
    telemetry_match: str | None = None
    depth_field: str | None = None
    depth_unit: str = "m"
    o2_field: str | None = None
    n2_field: str | None = None
    telemetry_separator: str | None = None

    @property
    def own_source(self) -> str:
        """It is equal for channels that share their source. A plain "grpc" is never shared."""
        return f"grpc to {self.name}" if self.source == "grpc" else self.source

    def open(self) -> LiveSource:
        return parse_source(self.source, self.interface)

    def layout(self) -> Layout:
        fields = self.depth_field, self.depth_unit, self.o2_field, self.n2_field
        return Layout(self.telemetry_match, *fields, self.telemetry_separator)

    def dive(self) -> Condition:
        """A gas says nothing until telemetry has brought a depth."""
        gas = (
            (None, None) if self.telemetry and self.depth_m is None else (self.o2_pct, self.n2_pct)
        )
        return Condition(
            self.depth_m,
            *gas,
            self.shift,
            self.language,
            vocabulary=self.vocabulary,
            name=self.condition,
        )

    def shown(self) -> Channel:
        """With no password in it."""
        rtp_out = self.rtp_out and str(Session.parse(self.rtp_out))
        return replace(self, source=str(self.open()), rtp_out=rtp_out)

    def check(self) -> None:
        """For a channel that is new or changed. One that is stored must open without it."""
        name = self.name
        if not (0 < len(name) <= _LONGEST_NAME and name.isprintable() and name == name.strip()):
            raise BadInput(Code.CHANNEL_NAME(name=name[:80], most=_LONGEST_NAME), "name")
        for key, value in (vars(self) | {"vocabulary": ",".join(self.vocabulary)}).items():
            if isinstance(value, str) and len(value) > (most := _LONGER.get(key, _LONGEST_SETTING)):
                raise BadInput(Code.TOO_LONG(setting=key, most=most), key)
        if self.interface:
            with checking("interface"):
                ip_address(self.interface)
        tracks = MAX_CHANNELS
        with checking("source"):
            if isinstance(source := self.open(), Rtp):
                source.session.sender()
                tracks = max(one.tracks for one in source.session.payloads.values() if one)
        if not 1 <= self.track <= tracks:
            raise BadInput(Code.NO_TRACK(track=self.track, most=tracks), "track")
        if self.rtp_out:
            with checking("rtp_out"):
                Session.parse(self.rtp_out)
        if not 0 <= self.silence_alarm_s < math.inf:
            raise BadInput(Code.SILENCE_ALARM(), "silence_alarm_s")
        if self.telemetry:
            Link.parse(self.telemetry)
        self.layout().check()
        if self.telemetry:
            Gas(1 if self.o2_pct is None else self.o2_pct, self.n2_pct or 0)
        self.dive().gas_shift()
        self.dive().check()


@dataclass(frozen=True)
class ChannelStatus:
    channel: Channel
    """As `Channel.shown` gives it."""
    receiving: bool = False
    problem: str | None = None
    """Why no audio comes, none is sent, or the last line of telemetry was skipped."""
    depth_m: float | None = None
    shift: float = 1.0
    """That of the corrected voice now."""
    level_dbfs: float | None = None
    alarms: tuple[str, ...] = ()
    behind_s: Seconds = 0.0
    """How long the oldest utterance has waited for its caption."""
    lost_s: Seconds = 0.0
    skipped_packets: int = 0
    skipped_lines: int = 0
    """These three count from the front end's start."""
