"""From the end of speech to its final caption, on live channels that real ffmpeg senders feed."""

import csv
import itertools
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import RATE, arguments, dev_rows, print_header, print_row, stack
from benchmarks.speed import long_recording, run_paper_path
from helivox.acoustics.shift_tracking import Prior
from helivox.audio.decoding import read_audio
from helivox.audio.encoding import write_audio
from helivox.audio.samples import Seconds
from helivox.client import Client
from helivox.condition import Condition
from helivox.errors import Cancelled
from helivox.live.channel import Channel
from helivox.live.entries import SPEECH, Entry, Kind, Query
from helivox.live_client import LiveClient
from helivox.manifest import Row
from helivox.pipeline.channel import ChannelPipeline, longest_utterance
from helivox.pipeline.events import Utterance
from helivox.recognition.checkpoints import DEFAULT_MODEL, SMALL
from helivox.scoring.error_rates import score
from helivox.transcript import Segment
from helivox_trainer.data.corpora import speech_in
from tests.programs import sending, wait_until
from tests.support import free_port, is_bound, rtp, sdp

TALKING = 1 / 3
SPEED = 2.3  # the best factor for resampling at this depth


def talk(rows: list[Row], length: Seconds, seed: int, path: Path) -> str:
    """Clips at random, with random pauses, over faint hiss. Returns what is said."""
    random, clips, texts = np.random.default_rng(seed), [], []
    for row in (rows[index] for index in itertools.cycle(random.permutation(len(rows)))):
        if sum(map(len, clips)) >= TALKING * length * RATE:
            break
        clips.append(speech_in(row.audio, RATE))
        texts.append(row.text)
    spare = length * RATE - sum(map(len, clips)) - (len(clips) + 2) * RATE
    pauses = (RATE + spare * random.dirichlet(np.ones(len(clips)))).astype(int)
    parts = [np.pad(clip, (pause, 0)) for clip, pause in zip(clips, pauses, strict=True)]
    audio = np.pad(np.concatenate(parts), (0, 2 * RATE))
    write_audio(path, [audio[None] + 0.001 * random.standard_normal(len(audio), "f4")], RATE, 1)
    return " ".join(texts)


def play(client: LiveClient, files: list[Path], tracks: int = 1) -> list[tuple[Entry, float]]:
    """Each entry with the time at which it reached a subscriber."""
    ports = [free_port() for _ in files]
    names = [f"{port} {track}" for port in ports for track in range(1, tracks + 1)]
    for name in names:
        port, track = map(int, name.split())
        client.add_channel(Channel(name, sdp(port, f"L24/48000/{tracks}"), track))
    wait_until(lambda: all(map(is_bound, ports)))
    entries = client.follow(channels=names, interims=True)
    wanted = itertools.takewhile(lambda entry: entry.text != "removed", entries)
    with ThreadPoolExecutor() as threads, ExitStack() as running:
        received = threads.submit(list, ((entry, time.time()) for entry in wanted))
        for name in names:
            running.callback(client.remove_channel, name)  # which ends that thread
        senders = [
            running.enter_context(sending(file, *rtp(port, "pcm_s24be")))
            for file, port in zip(files, ports, strict=True)
        ]
        for sender in senders:
            sender.wait()
        time.sleep(2)
        wait_until(lambda: not any(status.behind_s for status in client.channels()), 3600)
    return received.result()


def utterances(file: Path) -> Iterator[tuple[Utterance, Seconds]]:
    """As Helivox cuts them, each with the time at which its end is known."""
    audio, pipeline, step = (
        read_audio(file)[0],
        ChannelPipeline(RATE, Prior(), longest_utterance(live=True)),
        RATE // 20,
    )
    for end in range(step, audio.shape[1], step):
        for cut in pipeline.push(audio[0, end - step : end]):
            if isinstance(cut, Utterance):
                yield cut, end / RATE


def paper_path(model: str, files: list[Path]) -> tuple[list[float], list[float]]:
    """Delays with the calls one after another as the utterances end, and if none had to wait."""
    cuts = sorted((pair for file in files for pair in utterances(file)), key=lambda pair: pair[1])
    jobs = [files[0].with_name(f"utterance{index}.wav") for index in range(len(cuts))]
    for job, (cut, _) in zip(jobs, cuts, strict=True):
        write_audio(job, [cut.raw[None]], RATE, 1)
    _, taken = run_paper_path(model, "en", "plain", *(f"{job}={SPEED}" for job in jobs))
    queued, alone, free = [], [], 0.0
    for (cut, known), own in zip(cuts, taken, strict=True):
        free = max(free, known) + own
        queued.append(free - cut.span.speech_end)
        alone.append(known + own - cut.span.speech_end)
    return queued, alone


def print_delays(name: str, delays: list[float], *others: object) -> None:
    print_row(
        name, len(delays), *(f"{d:.2f}" for d in np.percentile(delays, [50, 95, 100])), *others
    )


def busy_watch(client: LiveClient, name: str, files: list[Path], texts: list[str]) -> None:
    own = next(p for p in psutil.Process().children() if p.cmdline()[-1:] == ["frontend"])
    own.cpu_percent()
    received = play(client, files)
    finals = [(entry, at) for entry, at in received if entry.kind in SPEECH]
    order = list(dict.fromkeys(e.channel for e in client.search(Query(kinds=(Kind.CHANGED,)))))
    in_order = sorted((e for e, _ in finals), key=lambda e: (order.index(e.channel), e.steady))
    print_delays(
        name,
        [at - entry.time.timestamp() - entry.duration for entry, at in finals],
        sum(entry.late for entry, _ in finals),
        sum(entry.kind == Kind.INTERIM and bool(entry.text) for entry, _ in received),
        sum(entry.kind == Kind.GAP for entry, _ in received),
        score(" ".join(texts), " ".join(entry.text for entry in in_order)).characters.percent,
        f"{own.cpu_percent() / 100:.2f}",
    )


def transcribe_until(stop: threading.Event, server: str, file: Path) -> Seconds:
    """How much of the recording was done."""
    done = 0.0
    with Client(server) as client, suppress(Cancelled):
        while not stop.is_set():
            start = done
            for event in itertools.takewhile(
                lambda _: not stop.is_set(), client.transcribe(file, Condition())
            ):
                done = start + event.end if isinstance(event, Segment) else done
    return done


def watch(client: LiveClient, server: str, path: Path) -> None:
    reference = " ".join(r["text"] for r in csv.DictReader(path.with_suffix(".csv").open()))
    with Client(server) as files:
        from_file = [e for e in files.transcribe(path, Condition()) if isinstance(e, Segment)]
    entries = [entry for entry, _ in play(client, [path], tracks=2)]
    live = sorted((entry for entry in entries if entry.kind in SPEECH), key=lambda e: e.steady)
    apart = [
        (entry.steady + own - theirs)
        for entry, segment in zip(live, from_file, strict=True)
        for own, theirs in ((0, segment.start), (entry.duration, segment.end))
    ]
    print_header("watch.flac", "CER from the file", "over RTP", "Spread of the times' differences")
    rates = (
        score(reference, " ".join(x.text for x in one)).characters.percent
        for one in (from_file, live)
    )
    print_row(f"{len(live)} lines", *rates, f"{np.ptp(apart):.3f} s")


def main() -> None:
    parser = arguments(__doc__)
    parser.set_defaults(model=DEFAULT_MODEL)
    parser.add_argument("--channels", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--parts", nargs="+", default=["watch", "alone", "bulk", "paper"])
    args = parser.parse_args()
    rows = dev_rows(args.corpus, "en", "deep")
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{index}.wav") for index in range(args.channels)]
        texts = [talk(rows, args.seconds, seed, file) for seed, file in enumerate(files)]
        with stack(args.model) as server, LiveClient(server) as client:
            if "watch" in args.parts:
                watch(client, server, args.corpus / "dive" / "watch.flac")
            delays = "Utterances", "Median", "p95", "Most"
            print_header("", *delays, "Late", "Interims", "Gaps", "CER", "Front end's cores")
            if "alone" in args.parts:
                busy_watch(client, "Helivox", files, texts)
            if "bulk" in args.parts:
                long = long_recording(
                    dev_rows(args.corpus, "en", "paper"), Path(folder, "long.flac")
                )
                with ThreadPoolExecutor() as threads:
                    done = threads.submit(
                        transcribe_until, stop := threading.Event(), server, long.audio
                    )
                    busy_watch(client, "beside a bulk job", files, texts)
                    stop.set()
                print(f"The bulk job got through {done.result():.0f} s of audio.")
        if "paper" in args.parts:
            queued, alone = paper_path(SMALL if args.model == DEFAULT_MODEL else args.model, files)
            print_delays("faster-whisper", queued)
            print_delays("if no call had to wait", alone)


if __name__ == "__main__":
    main()
