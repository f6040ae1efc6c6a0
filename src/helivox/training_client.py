"""A typed client for the training service."""

import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import replace
from pathlib import Path
from typing import Any

from helivox.audio.sources import chunks_of
from helivox.condition import Condition
from helivox.errors import BadInput, Unavailable
from helivox.manifest import UNLABELLED, Row
from helivox.queue.sizing import PoolSize
from helivox.recognition.lora import CARD
from helivox.recognition.types import PATIENCE
from helivox.registry import ADAPTER_FILES, Adapter, SavedCondition
from helivox.rpc import convert, mapping
from helivox.rpc.connection import Connection
from helivox.store import files
from helivox.training import REPORT_FILES, BadRows, Job, JobSpec, Promotion
from helivox.transcript import Options
from helivox.v1 import training_pb2 as pb
from helivox.v1.training_pb2_grpc import TrainingServiceStub


class TrainingClient(Connection):
    default_server = "127.0.0.1:50052"
    _messages, _stub = pb, TrainingServiceStub

    def upload(self, rows: Sequence[Row], sent: Callable[[], object] = lambda: None) -> str:
        """The corpus's id. Raises BadRows. `sent` is called after each row."""
        if missing := [row for row in rows if not row.audio.is_file()]:
            raise BadRows([f"line {row.line}: there is no file {row.audio}" for row in missing])
        # Labels that are the same wherever the corpus lies, so that its id is too.
        folders = [row.audio.absolute().parent for row in rows if row.kind != UNLABELLED]
        root = os.path.commonpath(folders or [Path("/")])

        def messages() -> Iterator[pb.UploadCorpusRequest]:
            for row in rows:
                is_named = row.kind != UNLABELLED
                label = row.audio.absolute().relative_to(root) if is_named else Path(row.audio.name)
                yield pb.UploadCorpusRequest(row=mapping.write(replace(row, audio=label)))
                try:
                    yield from (pb.UploadCorpusRequest(audio=data) for data in chunks_of(row.audio))
                except BadInput as error:
                    raise BadRows([f"line {row.line}: {row.audio}: {error}"]) from None
                sent()

        response = self._send("UploadCorpus", messages())
        if response.problems:
            raise BadRows(list(response.problems), response.bad_lines)
        return str(response.corpus)

    def submit(self, spec: JobSpec) -> Job:
        """Raises BadRows. It is safe to repeat."""
        response = self._call("SubmitJob", spec=spec)
        if response.problems:
            raise BadRows(list(response.problems))
        return mapping.read(response.job, Job)

    def watch(self, job_id: str) -> Iterator[Job]:
        """The job at each change, until it has ended. This outlasts a restart of the trainer."""
        give_up: float | None = 0.0  # a trainer that has never answered is not waited for
        while True:
            try:
                for response in self._stream("WatchJob", id=job_id):
                    give_up = None
                    yield (job := mapping.read(response.job, Job))
                    if job.ended:
                        return
            except Unavailable:
                if give_up is None:
                    give_up = time.monotonic() + PATIENCE
                elif time.monotonic() > give_up:
                    raise
            time.sleep(0.5)

    def jobs(self) -> list[Job]:
        return [mapping.read(job, Job) for job in self._call("ListJobs").jobs]

    def cancel(self, job_id: str) -> Job:
        return mapping.read(self._call("CancelJob", id=job_id).job, Job)

    def download_report(self, job_id: str, folder: Path) -> None:
        self._receive(self._stream("DownloadReport", id=job_id), folder, REPORT_FILES)

    def adapters(self) -> list[Adapter]:
        return [mapping.read(adapter, Adapter) for adapter in self._call("ListAdapters").adapters]

    def export_adapter(self, version: str, folder: Path) -> None:
        if any((folder / name).exists() for name in ADAPTER_FILES):
            raise BadInput(f"{folder} already holds an adapter")
        self._receive(self._stream("ExportAdapter", version=version), folder, ADAPTER_FILES)

    def import_adapter(
        self, folder: Path, trained_for: Condition | None = None, model: str | None = None
    ) -> Adapter:
        """`trained_for` and `model` describe a PEFT adapter that has no card."""
        paths = [folder / name for name in ADAPTER_FILES if (folder / name).is_file()]
        if missing := set(ADAPTER_FILES) - {CARD} - {file.name for file in paths}:
            raise BadInput(f"{folder} holds no {min(missing)}")
        config = convert.write_config(trained_for or Condition(), Options(model=model))
        messages = itertools.chain(
            [pb.ImportAdapterRequest(trained_for=config)],
            (pb.ImportAdapterRequest(piece=piece) for piece in mapping.pieces(paths)),
        )
        return mapping.read(self._send("ImportAdapter", messages).adapter, Adapter)

    def promote(
        self, version: str, name: str | None = None, force: bool = False, corpus: str | None = None
    ) -> Promotion:
        """Make `version` the live adapter of the condition `name`, unless it is worse."""
        fields = {"version": version, "condition_name": name, "force": force, "corpus": corpus}
        return mapping.read(self._call("PromoteAdapter", **fields), Promotion)

    def roll_back(self, name: str) -> SavedCondition:
        response = self._call("RollBackAdapter", condition_name=name)
        return mapping.read(response.condition, SavedCondition)

    def conditions(self) -> list[SavedCondition]:
        return [mapping.read(c, SavedCondition) for c in self._call("ListConditions").conditions]

    def save_condition(self, name: str, condition: Condition) -> SavedCondition:
        response = self._call("SaveCondition", name=name, condition=condition)
        return mapping.read(response.condition, SavedCondition)

    def delete_condition(self, name: str) -> None:
        self._call("DeleteCondition", name=name)

    def pool(self) -> PoolSize:
        return mapping.read(self._call("GetPool").pool, PoolSize)

    def scale_pool(self, replicas: int | None) -> PoolSize:
        """None leaves it to the backlog again."""
        return mapping.read(self._call("ScalePool", replicas=replicas).pool, PoolSize)

    def _receive(self, responses: Iterable[Any], folder: Path, names: Sequence[str]) -> None:
        try:
            for name, parts in itertools.groupby(responses, lambda part: part.piece.name):
                if name in names:
                    with files.writing(folder / name) as file:
                        file.writelines(part.piece.data for part in parts)
        except OSError as error:
            raise BadInput.from_os_error(error, f"cannot write into {folder}") from None
