"""The training API: a thin edge over the corpora, the jobs and the promotion gate."""

import itertools
import threading
from collections.abc import Callable, Iterator
from copy import replace
from functools import cache
from pathlib import Path

from grpc import ServicerContext as Context

from helivox.condition import Condition
from helivox.errors import BadInput, Cancelled
from helivox.manifest import Row
from helivox.queue.sizing import Sizing
from helivox.recognition.checkpoints import DEFAULT_MODEL, is_hub_name, model_name
from helivox.recognition.types import Recogniser
from helivox.registry import ADAPTER_FILES
from helivox.rpc import convert
from helivox.rpc.calls import check_running
from helivox.rpc.mapping import pieces, read, write
from helivox.runtime.settings import Settings
from helivox.store.location import open_store
from helivox.training import REPORT_FILES, BadRows, JobSpec
from helivox.v1 import training_pb2 as pb
from helivox.v1.training_pb2_grpc import TrainingServiceServicer
from helivox_trainer.data.corpora import Corpora
from helivox_trainer.jobs.store import REPORT, Jobs
from helivox_trainer.promotion import PromotionGate
from helivox_trainer.recipes.base_models import check_model, model_to_train
from helivox_trainer.recipes.table import check_corpus

MAX_ADAPTER_BYTES = 2**30
_MOST_PROBLEMS = 1_000


class TrainingService(TrainingServiceServicer):
    def __init__(
        self,
        settings: Settings,
        recogniser: Callable[[], Recogniser],
        submitted: Callable[[str], object],
        stop: threading.Event,
    ) -> None:
        """`recogniser` gives the one that promotions are scored on."""
        self._store = open_store(settings.store)
        self._model = model_name(settings.model or DEFAULT_MODEL)
        self._jobs, self._gate = Jobs(self._store), PromotionGate(self._store, self._model)
        self._registry = self._gate.registry
        self._recogniser, self._submitted, self._stop = recogniser, submitted, stop
        self._sizing = cache(lambda: Sizing(self._store, settings.redis()))

    def UploadCorpus(
        self, request_iterator: Iterator[pb.UploadCorpusRequest], context: Context
    ) -> pb.UploadCorpusResponse:
        try:
            corpus = Corpora(self._store).add(_uploads(request_iterator))
        except BadRows as error:
            return pb.UploadCorpusResponse(
                problems=error.problems[:_MOST_PROBLEMS], bad_lines=error.lines
            )
        return pb.UploadCorpusResponse(corpus=corpus)

    def SubmitJob(self, request: pb.SubmitJobRequest, context: Context) -> pb.SubmitJobResponse:
        model = request.spec.model = model_name(request.spec.model or self._model)
        if model not in (self._model, DEFAULT_MODEL) and not is_hub_name(model):
            raise BadInput(f"the model must be {self._model} or a name on Hugging Face")
        try:
            spec = self._gate.pinned(read(request.spec, JobSpec))
            clips = Corpora(self._store).clips(spec.corpus)
            if model == DEFAULT_MODEL:
                spec = replace(spec, model=model_to_train(spec, clips, self._registry))
            check_model(spec, clips)
            check_corpus(spec, clips)
        except BadRows as error:
            return pb.SubmitJobResponse(problems=error.problems[:_MOST_PROBLEMS])
        self._submitted(job := self._jobs.submit(spec))
        return pb.SubmitJobResponse(job=write(self._jobs.status(job)))

    def WatchJob(
        self, request: pb.WatchJobRequest, context: Context
    ) -> Iterator[pb.WatchJobResponse]:
        last = None
        while context.is_active():
            if (job := self._jobs.status(request.id)) != last:
                yield pb.WatchJobResponse(job=write(last := job))
            if job.ended:
                return
            self._stop.wait(self._store.poll_every_s)
            check_running(self._stop)

    def ListJobs(self, request: pb.ListJobsRequest, context: Context) -> pb.ListJobsResponse:
        return pb.ListJobsResponse(jobs=write(self._jobs.statuses()))

    def CancelJob(self, request: pb.CancelJobRequest, context: Context) -> pb.CancelJobResponse:
        self._jobs.stop(request.id, "cancelled")
        return pb.CancelJobResponse(job=write(self._jobs.status(request.id)))

    def DownloadReport(
        self, request: pb.DownloadReportRequest, context: Context
    ) -> Iterator[pb.DownloadReportResponse]:
        if (state := self._jobs.status(request.id).state) != "done":
            raise BadInput(f"job {request.id} has no report: its state is {state}")
        folder = self._jobs.task(request.id, REPORT).folder
        for piece in pieces([(folder / name).local() for name in REPORT_FILES]):
            yield pb.DownloadReportResponse(piece=piece)

    def ListAdapters(
        self, request: pb.ListAdaptersRequest, context: Context
    ) -> pb.ListAdaptersResponse:
        return pb.ListAdaptersResponse(adapters=write(self._registry.adapters()))

    def ExportAdapter(
        self, request: pb.ExportAdapterRequest, context: Context
    ) -> Iterator[pb.ExportAdapterResponse]:
        folder = self._registry.folder(request.version)
        for piece in pieces([folder / name for name in ADAPTER_FILES]):
            yield pb.ExportAdapterResponse(piece=piece)

    def ImportAdapter(
        self, request_iterator: Iterator[pb.ImportAdapterRequest], context: Context
    ) -> pb.ImportAdapterResponse:
        with self._store.staging() as folder:
            adapter = self._gate.import_adapter(folder, *_receive(request_iterator, folder))
            return pb.ImportAdapterResponse(adapter=write(adapter))

    def PromoteAdapter(
        self, request: pb.PromoteAdapterRequest, context: Context
    ) -> pb.PromoteAdapterResponse:
        asked = request.version, request.condition_name, request.force, request.corpus
        promotion = self._gate.promote(self._recogniser(), *asked)
        return pb.PromoteAdapterResponse(**write(promotion))

    def RollBackAdapter(
        self, request: pb.RollBackAdapterRequest, context: Context
    ) -> pb.RollBackAdapterResponse:
        saved = self._gate.roll_back(request.condition_name)
        return pb.RollBackAdapterResponse(condition=write(saved))

    def GetPool(self, request: pb.GetPoolRequest, context: Context) -> pb.GetPoolResponse:
        return pb.GetPoolResponse(pool=write(self._sizing().size()))

    def ScalePool(self, request: pb.ScalePoolRequest, context: Context) -> pb.ScalePoolResponse:
        replicas = request.replicas if request.HasField("replicas") else None
        return pb.ScalePoolResponse(pool=write(self._sizing().scale(replicas)))

    def ListConditions(
        self, request: pb.ListConditionsRequest, context: Context
    ) -> pb.ListConditionsResponse:
        return pb.ListConditionsResponse(conditions=write(self._registry.conditions()))

    def SaveCondition(
        self, request: pb.SaveConditionRequest, context: Context
    ) -> pb.SaveConditionResponse:
        saved = self._gate.save(request.name, convert.read_config(request.condition)[0])
        return pb.SaveConditionResponse(condition=write(saved))

    def DeleteCondition(
        self, request: pb.DeleteConditionRequest, context: Context
    ) -> pb.DeleteConditionResponse:
        self._registry.delete(request.name)
        return pb.DeleteConditionResponse()


def _uploads(requests: Iterator[pb.UploadCorpusRequest]) -> Iterator[tuple[Row, Iterator[bytes]]]:
    rows = 0

    def row_number(request: pb.UploadCorpusRequest) -> int:
        nonlocal rows
        if request.WhichOneof("part") is None:
            raise Cancelled("the upload was broken off")
        rows += request.HasField("row")
        return rows

    for number, messages in itertools.groupby(requests, row_number):
        if not number:
            raise BadInput("the first message must hold a row")
        yield read(next(messages).row, Row, text="", audio=""), (m.audio for m in messages)  # noqa: B031


def _receive(
    requests: Iterator[pb.ImportAdapterRequest], folder: Path
) -> tuple[Condition, str | None]:
    """Write an adapter's files into `folder`, and return the condition and model that it is for."""
    condition, model, size = Condition(), None, 0
    for request in requests:
        if request.HasField("trained_for"):
            condition, options = convert.read_config(request.trained_for)
            model = options.model
        elif request.piece.name not in ADAPTER_FILES:
            raise BadInput(f"an adapter's files are {', '.join(ADAPTER_FILES)}")
        elif (size := size + len(request.piece.data)) > MAX_ADAPTER_BYTES:
            raise BadInput(f"an adapter may have up to {MAX_ADAPTER_BYTES >> 20} MiB")
        else:
            with (folder / request.piece.name).open("ab") as file:
                file.write(request.piece.data)
    return condition, model
