"""The gRPC APIs, called with an HTTP caller's key. So roles, limits and logs are theirs alone."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from helivox.live_client import LiveClient
from helivox.rpc.connection import CHANNEL_OPTIONS, explained, metadata_for, trust_in
from helivox.runtime.settings import Settings
from helivox.training_client import TrainingClient
from helivox.v1 import training_pb2
from helivox_frontend.web.sessions import Caller


@dataclass(frozen=True)
class Upstream:
    """For the server's own event loop."""

    settings: Settings
    own: str
    """This front end's private address."""

    @property
    def _trainer(self) -> str:
        return self.settings.trainer or self.settings.own_address(self.settings.training_port)

    @cached_property
    def _to_self(self) -> Any:
        return grpc.aio.insecure_channel(self.own, CHANNEL_OPTIONS)

    @cached_property
    def _to_trainer(self) -> Any:
        if authority := self.settings.own_authority:
            return grpc.aio.secure_channel(self._trainer, trust_in(authority), CHANNEL_OPTIONS)
        return grpc.aio.insecure_channel(self._trainer, CHANNEL_OPTIONS)

    async def call(
        self, caller: Caller, method: MethodDescriptor, requests: Iterable[Message]
    ) -> AsyncIterator[Any]:
        """Of any method. On the wire, one answer is a stream of one. Closing this cancels it."""
        service = method.containing_service
        is_trainers = service.file is training_pb2.DESCRIPTOR
        channel: Any = self._to_trainer if is_trainers else self._to_self
        # A refusal that overtakes a streamed request can lose its status, so one is sent whole.
        many, each = method.client_streaming, iter(requests)
        call = (channel.stream_stream if many else channel.unary_stream)(
            f"/{service.full_name}/{method.name}",
            GetMessageClass(method.input_type).SerializeToString,
            GetMessageClass(method.output_type).FromString,
        )(each if many else next(each), metadata=metadata_for(caller.key.secret, caller.user))
        try:
            async for response in call:
                yield response
        except grpc.RpcError as error:
            raise explained(error, "the trainer" if is_trainers else "the front end") from None
        finally:
            call.cancel()

    def live(self, caller: Caller) -> LiveClient:
        """This and the next are for other threads."""
        return LiveClient(self.own, caller.key.secret, user=caller.user)

    def trainer(self, caller: Caller) -> TrainingClient:
        return TrainingClient(self._trainer, caller.key.secret, tls_ca=self.settings.own_authority)
