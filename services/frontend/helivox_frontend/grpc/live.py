"""The live API: a thin edge over the vessel."""

import itertools
import queue
import threading
import time
from collections.abc import Callable, Iterator

import numpy as np
from grpc import ServicerContext as Context

from helivox.errors import BadInput, Cancelled, Unavailable
from helivox.live.channel import Channel
from helivox.live.channels_file import check_keys
from helivox.live.entries import Phrase, Query
from helivox.live.sources.recorded import Sent
from helivox.rpc import convert
from helivox.rpc.auth import Keys
from helivox.rpc.calls import check_running
from helivox.rpc.mapping import moment, read, write
from helivox.v1 import live_pb2 as pb
from helivox.v1.live_pb2_grpc import LiveServiceServicer
from helivox.v1.training_pb2 import FilePiece
from helivox_frontend.vessel import Vessel

_HEARTBEAT_S, _STATUS_S = 1.0, 0.2
_PAGE = 100
LISTENERS = "StreamVoice", "Subscribe", "SearchLog", "ExportLog", "GetClip"
"""They have a limit of their own, so that none of them keeps out audio or an acknowledgement."""


class LiveService(LiveServiceServicer):
    def __init__(self, vessel: Callable[[], Vessel], keys: Keys, stop: threading.Event) -> None:
        """`vessel` raises if it is another front end's."""
        self._vessel, self._who, self._stop = vessel, keys.who, stop

    def ListChannels(
        self, request: pb.ListChannelsRequest, context: Context
    ) -> pb.ListChannelsResponse:
        return pb.ListChannelsResponse(channels=write(self._vessel().statuses()))

    def AddChannel(self, request: pb.AddChannelRequest, context: Context) -> pb.AddChannelResponse:
        channel = read(request.channel, Channel, name="", source="")
        self._vessel().channels.add(channel, self._who(context))
        return pb.AddChannelResponse()

    def UpdateChannel(
        self, request: pb.UpdateChannelRequest, context: Context
    ) -> pb.UpdateChannelResponse:
        given = read(request.channel, Channel, name="", source="")
        present = (field.name for field, _ in request.channel.ListFields())
        check_keys(keys := set(request.update_mask.paths or present) - {"name"})
        changes = {key: getattr(given, key) for key in keys}
        self._vessel().channels.update(given.name, changes, self._who(context))
        return pb.UpdateChannelResponse()

    def RemoveChannel(
        self, request: pb.RemoveChannelRequest, context: Context
    ) -> pb.RemoveChannelResponse:
        self._vessel().channels.remove(request.name, self._who(context))
        return pb.RemoveChannelResponse()

    def SendAudio(
        self, request_iterator: Iterator[pb.SendAudioRequest], context: Context
    ) -> pb.SendAudioResponse:
        first = next(request_iterator, pb.SendAudioRequest())
        audio = (request.audio for request in itertools.chain([first], request_iterator))
        self._vessel().send(first.channel, Sent(audio, convert.read_raw(first)))
        return pb.SendAudioResponse()

    def StreamVoice(
        self, request: pb.StreamVoiceRequest, context: Context
    ) -> Iterator[pb.StreamVoiceResponse]:
        runner, clock = self._vessel().runner(request.channel), self._vessel().records.logbook.clock
        with runner.voice.listening(request.raw) as blocks:
            context.send_initial_metadata(())
            while context.is_active():
                check_running(self._stop)
                try:
                    block = blocks.get(timeout=_HEARTBEAT_S)
                except queue.Empty:
                    continue
                except queue.ShutDown:
                    raise Cancelled(f"the channel {request.channel!r} has closed") from None
                pcm = np.clip(np.round(block.samples * 2**15), -(2**15), 2**15 - 1)
                yield pb.StreamVoiceResponse(
                    audio=pcm.astype("<i2").tobytes(),
                    sample_rate_hertz=block.rate,
                    time=write(clock.utc(block.start)),
                )

    def Subscribe(
        self, request: pb.SubscribeRequest, context: Context
    ) -> Iterator[pb.SubscribeResponse]:
        records = self._vessel().records
        records.check_channels(channels := tuple(request.channels))
        cursor = request.after if request.HasField("after") else records.logbook.last_id
        if not 0 <= cursor <= records.logbook.last_id:
            raise BadInput(f"the log has no entry {cursor}; is this another vessel's cursor?")
        now = records.logbook.clock.now
        yield pb.SubscribeResponse(cursor=cursor, steady=now())
        every, due = _STATUS_S if request.statuses else _HEARTBEAT_S, 0.0
        for entries in records.logbook.follow(cursor, every):
            cursor = max([cursor, *(entry.id for entry in entries)])
            wanted = [
                entry
                for entry in entries
                if (entry.id or request.interims)
                and (not channels or entry.channel in (None, *channels))
            ]
            statuses = None
            if request.statuses and time.monotonic() >= due:
                statuses = pb.ListChannelsResponse(channels=write(self._vessel().statuses()))
                due = time.monotonic() + 0.9 * _STATUS_S
            yield pb.SubscribeResponse(
                entries=write(wanted), cursor=cursor, statuses=statuses, steady=now()
            )
            check_running(self._stop)
        raise Unavailable("the log has closed")

    def SearchLog(
        self, request: pb.SearchLogRequest, context: Context
    ) -> Iterator[pb.SearchLogResponse]:
        entries = self._vessel().records.search(read(request.query, Query))
        for page in itertools.batched(entries, _PAGE, strict=False):
            yield pb.SearchLogResponse(entries=write(page))

    def ExportLog(
        self, request: pb.ExportLogRequest, context: Context
    ) -> Iterator[pb.ExportLogResponse]:
        for name, data in self._vessel().records.export(read(request.query, Query)):
            yield pb.ExportLogResponse(piece=FilePiece(name=name, data=data))

    def GetClip(self, request: pb.GetClipRequest, context: Context) -> pb.GetClipResponse:
        vessel = self._vessel()
        clip = vessel.corrected_clip if request.corrected else vessel.records.clip
        return pb.GetClipResponse(flac=clip(request.id))

    def CorrectCaption(
        self, request: pb.CorrectCaptionRequest, context: Context
    ) -> pb.CorrectCaptionResponse:
        entry = self._vessel().records.correct(request.id, request.text, self._who(context))
        return pb.CorrectCaptionResponse(entry=write(entry))

    def Acknowledge(
        self, request: pb.AcknowledgeRequest, context: Context
    ) -> pb.AcknowledgeResponse:
        entry = self._vessel().records.acknowledge(request.id, self._who(context))
        return pb.AcknowledgeResponse(entry=write(entry))

    def SetHold(self, request: pb.SetHoldRequest, context: Context) -> pb.SetHoldResponse:
        since = moment(request.since) if request.HasField("since") else None
        until = moment(request.until) if request.HasField("until") else None
        entry = self._vessel().records.hold(request.reason, since, until, self._who(context))
        return pb.SetHoldResponse(entry=write(entry))

    def ReleaseHold(
        self, request: pb.ReleaseHoldRequest, context: Context
    ) -> pb.ReleaseHoldResponse:
        entry = self._vessel().records.holds.release(request.id, self._who(context))
        return pb.ReleaseHoldResponse(entry=write(entry))

    def ListPhrases(
        self, request: pb.ListPhrasesRequest, context: Context
    ) -> pb.ListPhrasesResponse:
        return pb.ListPhrasesResponse(phrases=write(self._vessel().alerts.phrases))

    def SavePhrase(self, request: pb.SavePhraseRequest, context: Context) -> pb.SavePhraseResponse:
        self._vessel().alerts.save(read(request.phrase, Phrase, text=""), self._who(context))
        return pb.SavePhraseResponse()

    def DeletePhrase(
        self, request: pb.DeletePhraseRequest, context: Context
    ) -> pb.DeletePhraseResponse:
        self._vessel().alerts.delete(request.text, self._who(context))
        return pb.DeletePhraseResponse()
