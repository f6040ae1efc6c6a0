"""What Helivox tells people, as a code with fields. The console has each code in Chinese too."""

import dataclasses
import string
from enum import Enum


@dataclasses.dataclass(frozen=True)
class Message:
    text: str
    """In English. It is for people; a program reads `code`."""
    code: str | None = None
    fields: dict[str, str] = dataclasses.field(default_factory=dict, hash=False)

    def __str__(self) -> str:
        return self.text


class Code(Enum):
    """`Code.TOO_LONG(most=500)` is the message with the code `too-long`."""

    # Notices
    SILENT = "no speech found; it is silent"
    NO_SPEECH = "no speech found; skipped {seconds:.1f} s of sound that did not seem to be speech"
    SKIPPED = "skipped {seconds:.1f} s of sound that did not seem to be speech"
    SOUND = "a sound was not understood, and may not be speech"
    COPY = "it repeats channel {original}; what they share is transcribed once"
    AIR_OR_HELIUM = "the voice may be in air or in helium, whatever the depth says; the voice wins"
    IN_AIR = (
        "the voice is in air or already unscrambled, though depth and gas give {expected:.1f}; "
        "the voice wins"
    )
    OTHER_SHIFT = (
        "the voice has a shift of {shift:.1f}, though depth and gas give {expected:.1f}; "
        "the voice wins"
    )
    NARROW = (
        "the audio is too narrow for this depth: its {band_khz:.1f} kHz band holds only the "
        "lowest {kept_khz:.1f} kHz of the voice, so expect errors; record at 48 kHz"
    )
    NO_VOICE = (
        "no voice was found to measure the shift by, so it is left as it is; "
        "give --depth or --shift"
    )
    CLOCK_JUMPED = "the system clock jumped by {seconds:+.1f} s"
    DELETED_EARLY = "to make room, audio from before {until} that no hold covers was deleted early"

    # Gaps
    NOT_RUNNING = "Helivox was not running for about {seconds:.0f} s"
    NO_AUDIO = "no audio for {seconds:.2f} s within {span:.1f} s"
    NOT_RECORDED = "not recorded for {seconds:.2f} s within {span:.1f} s"
    NOT_CAPTIONED = "not captioned for {seconds:.2f} s within {span:.1f} s"
    AUDIO_NOT_KEPT = "speech has no caption, since its audio was not kept"
    CAPTION_FAILED = "speech has no caption, since {cause}"

    # Alarms
    DEAD = "no audio is coming"
    SOURCE_FAILED = "no audio is coming: {cause}"
    FLAT = "the audio has been flat for {seconds:g} s"
    BREAKING_UP = "audio is being lost; check the network"
    CLIPPING = "the audio is clipping; turn the input down"
    STALE_DEPTH = "no depth has come from {link} for {seconds:g} s"
    NOT_RECORDING = "the audio is not being recorded: {cause}"
    BEHIND = "captions are behind; they will be filled in"
    DISK_FILLING = "the disk is filling: {free_gb:.1f} GB are free"
    DISK_FULL = "the disk is full, and nothing is being recorded"
    LOG_UNSAVED = "the log waits in memory, and a crash would lose it: {cause}"
    WEBHOOK_FAILS = "the webhook fails: {cause}"
    CHANNELS_FILE = "the channels run as they did, since {cause}"
    CHANNELS_FILE_MISSING = "the channels run as they did, since {path} is missing"
    INTERNAL = "a part of Helivox has failed ({work}); see the front end's log"

    # Errors in what a user has typed
    WRONG_KEY = "that key is wrong"
    DEPTH_RANGE = "a depth of {depth_m:g} m is outside 0 to {most:g} m"
    DEPTH_NEEDED = "at what depth was this gas breathed? Give --depth in metres"
    SHIFT_RANGE = "a shift of {shift:g} is outside {least:g} to {most:g}"
    OXYGEN_RANGE = "impossible gas: {o2_pct:g}% oxygen; give above 0 and up to 100"
    NITROGEN_RANGE = "impossible gas: {n2_pct:g}% nitrogen; give 0 to 100"
    GAS_SUM = "impossible gas: {o2_pct:g}% oxygen and {n2_pct:g}% nitrogen add up to more than 100%"
    HYPOXIC = (
        "impossible gas: {o2_pct:g}% oxygen cannot be breathed at {depth_m:g} m; "
        "give per cent, not a fraction"
    )
    UNKNOWN_LANGUAGE = "unknown language {language!r}; give a code such as en or zh"
    CHANNEL_NAME = (
        "{name!r} cannot name a channel; use up to {most} printable characters, with no space "
        "at either end"
    )
    CHANNEL_EXISTS = "there is already a channel {name!r}"
    CHANNEL_DECLARED = "{name!r} is in the vessel's file; remove it there, and restart"
    CONDITION_NAME = (
        "{name!r} cannot name a condition; use up to 64 letters, digits, dots and dashes"
    )
    TOO_LONG = "{setting} is longer than {most:,} characters"
    NOT_A_SOURCE = (
        "{source!r} is not a source; give an .sdp file for RTP, an rtsp:// URL, alsa:CARD, grpc, "
        "or a recording to replay"
    )
    NO_TRACK = "there is no track {track}: the source has tracks 1 to {most}"
    SILENCE_ALARM = "silence_alarm_s must be 0, for never, or more"
    NOT_A_LINK = "telemetry comes from one of {forms}, not from {link!r}"
    DEPTH_UNIT = "a depth_unit of {unit!r} is not one of {units}"
    FIELD_NUMBER = "telemetry fields count from 1"
    ECHO_SOUNDER = "{match} is the ship's echo sounder, not the diver's depth"
    PHRASE_FORM = "a phrase is one clause of words, in up to {most} characters"
    RANGE_ORDER = "the range must start before it ends"

    # Errors that a program tells apart
    UNREACHABLE = "{server} is unavailable: {cause}"

    def __call__(self, **values: object) -> Message:
        fields = {
            name: format(values[name], spec or "")
            for _, name, spec, _ in string.Formatter().parse(self.value)
            if name
        }
        return Message(self.value.format(**values), self.code, fields)

    @property
    def code(self) -> str:
        return self.name.lower().replace("_", "-")
