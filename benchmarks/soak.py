"""Live channels, bulk files and training side by side for an hour, and what the stack holds."""

import itertools
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from copy import replace
from pathlib import Path

import numpy as np
import openai
import psutil
import redis

from benchmarks.common import arguments, dev_rows, print_header, print_row
from benchmarks.watch import watch
from helivox.client import Client
from helivox.condition import Condition
from helivox.corpus.folders import collect
from helivox.errors import HelivoxError
from helivox.live_client import LiveClient
from helivox.training import JobSpec
from helivox.training_client import TrainingClient
from tests.support import Up, text_of
from tests.trainer.support import make_corpus

PARTS = {
    "Front end": "serve frontend",
    "Dispatcher": "ServeReplica:asr:Dispatcher",
    "Replica": "ServeReplica:asr:Recogniser",
    "Serve's controller": "ServeController",
    "Ray's head": "gcs/gcs_server",
    "Trainer": "serve trainer",
    "Redis": "-server 127.0.0.1",
}
_EVERY_S, _PERIODS = 10, 6


def readings(processes: dict[str, psutil.Process]) -> dict[str, float]:
    """It raises if a part has died, since a restart would hide a leak."""
    found = {}
    for name, process in processes.items():
        found[f"{name}, MB"] = process.memory_info().rss / 2**20
        found[f"{name}, files"] = process.num_fds()
    found["Front end, threads"] = processes["Front end"].num_threads()
    with redis.Redis.from_url(processes["Front end"].environ()["HELIVOX_REDIS_URL"]) as server:
        found["In Redis, MB"] = server.info("memory")["used_memory"] / 2**20
        found["In Redis, keys"] = server.dbsize()
    return found


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--channels", type=int, default=8)
    args = parser.parse_args()
    files = itertools.cycle([row.audio for row in dev_rows(args.corpus, "en", "deep")])
    done, series = Counter[str](), defaultdict[str, list[float]](list)
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        up = held.enter_context(Up(folder, model=args.model, training_nice=19))
        client, live = (held.enter_context(kind(up.address)) for kind in (Client, LiveClient))
        trainer = held.enter_context(TrainingClient(up.trainer))
        web = openai.OpenAI(base_url=f"{up.page}/v1", api_key="none", max_retries=0)
        rows = collect([make_corpus(folder / "corpus")], Condition(100, 21, language="en"))[0]
        spec = JobSpec(trainer.upload(rows), max_examples=320, front_end="envelope")
        captions = held.enter_context(watch(live, folder, args.channels))
        threads, stop = held.enter_context(ThreadPoolExecutor()), threading.Event()
        held.callback(stop.set)

        def over_grpc() -> str:
            text_of(client.transcribe(args.corpus / "dive" / "watch.flac", Condition()))
            return "watches over gRPC"

        def over_http() -> str:
            web.audio.transcriptions.create(file=next(files), model="whisper-1")
            return "clips over HTTP"

        def listen() -> str:
            with closing(live.voice("Diver 0")) as voice:
                list(itertools.islice(voice, 500))
            return "listeners"

        def train() -> str:
            job = trainer.submit(replace(spec, seed=len(trainer.jobs())))
            while not (job.ended or stop.wait(1)):
                job = next(one for one in trainer.jobs() if one.id == job.id)
            return f"jobs {job.state}"

        def repeat(work: Callable[[], str], pause: float) -> None:
            while not stop.wait(pause):
                try:
                    done[work()] += 1
                except (HelivoxError, openai.OpenAIError) as error:
                    done[f"failed: {error}"] += 1

        pauses = {over_grpc: 15, over_http: 3, listen: 1, train: 1}
        workers = [threads.submit(repeat, *one) for one in pauses.items()]
        processes = {name: up.find(words) for name, words in PARTS.items()}
        end = time.monotonic() + 60 * args.minutes
        while time.monotonic() < end:
            for name, value in readings(processes).items():
                series[name].append(value)
            time.sleep(_EVERY_S)
        stop.set()
        print_header("Median in each sixth of the time", *map(str, range(1, _PERIODS + 1)))
        for name, values in series.items():
            print_row(name, *(np.median(part) for part in np.array_split(values, _PERIODS)))
        for worker in workers:
            worker.result()
    print(f"\nCaptions: {dict(captions)}\nBeside them: {dict(done)}")
    faults = [name for name in +captions if name not in ("logged", "late")]
    raise SystemExit("; ".join(faults + [name for name in done if "failed" in name]) or 0)


if __name__ == "__main__":
    main()
