"""The torch engine's network beside transformers with PEFT, from features to tokens.

The weights are random, and every utterance gets the same number of tokens. Both sides have the same
precision, beam, prompt and kind of adapter. transformers takes only 30 s windows.
"""

import argparse
import gc
import itertools
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from transformers import GenerationMixin, logging

from benchmarks.random_whisper import (
    SIZES,
    STARTER_MODULES,
    prompt_of,
    random_whisper,
    with_adapters,
)
from helivox.recognition.whisper.torch.network import Network
from helivox.recognition.whisper.torch.scheduler import Scheduler
from helivox.recognition.whisper.windows import WINDOWS
from helivox.runtime.capacity import SERVING

RANK, MIXED = 16, 16
BATCHES = 1, 8, 16, 32, 64, 128, 256


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The median, after one run to warm up. `work` ends with its results on the host."""
    work()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def free_memory() -> None:
    for thread in threading.enumerate():
        if thread.name == "network":  # which holds the last network for a moment
            thread.join()
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def baseline(size: str, args: argparse.Namespace) -> tuple[float, int, float, list[dict]]:
    """Utterances a second at the best batch size, that size, one's seconds, and the adapters."""
    whisper = random_whisper(SIZES[size], args.device, endless=True)
    _, changes = with_adapters(whisper, [(RANK, STARTER_MODULES)])

    def recognise(features: torch.Tensor) -> None:
        prompts = torch.tensor([prompt_of(whisper)] * len(features), device=args.device)
        # Whisper's own `generate` would add its long-form bookkeeping to this.
        tokens = GenerationMixin.generate(
            whisper,
            features.to(args.device, whisper.dtype),
            decoder_input_ids=prompts,
            max_new_tokens=args.tokens,
            num_beams=args.beam,
        ).cpu()
        assert tokens.shape[1] == prompts.shape[1] + args.tokens

    rates = {}
    for batch in (batch for batch in BATCHES if batch <= args.utterances):
        features = torch.rand(batch, whisper.config.num_mel_bins, 3000)
        try:
            rates[batch] = batch / seconds(partial(recognise, features), 9 if batch == 1 else 2)
        except torch.OutOfMemoryError:
            break
    best = max(rates, key=rates.__getitem__)
    return rates[best], best, 1 / rates[1], changes


def ours(size: str, args: argparse.Namespace, changes: dict, adapters: int) -> dict[str, float]:
    whisper = random_whisper(SIZES[size], args.device, endless=True)
    capacity = SERVING if adapters > 1 else replace(SERVING, slots=1)
    network = Network(whisper, args.beam, replace(capacity, rows=args.rows))
    scheduler, prompt, random = Scheduler(network), prompt_of(whisper), np.random.default_rng(0)
    loaded = [network.slots.prepare(changes) for _ in range(adapters)]
    lengths = random.uniform(*((29, 29) if args.long else (1, 5)), args.utterances)
    windows = (next(window for window in WINDOWS if window >= own + 0.5) for own in lengths)
    features = [random.random((whisper.config.num_mel_bins, 100 * w), "f4") for w in windows]

    def recognise(own: np.ndarray, adapter: object, whole: bool = False) -> None:
        states = scheduler.encode(own, adapter).result()
        if whole:
            scheduler.languages(states).result()
        (tokens, _), _ = scheduler.generate(states, prompt, args.tokens, args.beam).result()
        assert len(tokens) == args.tokens
        if whole:
            scheduler.follow(states, prompt + tokens).result()

    with ThreadPoolExecutor(network.workers) as threads:

        def rate(whole: bool) -> float:
            work = partial(recognise, whole=whole), features, itertools.cycle(loaded)
            return len(features) / seconds(lambda: list(threads.map(*work)))

        found = {"rate": rate(False), "whole": rate(True)}
    singly = (seconds(partial(recognise, own, loaded[0])) for own in features[:9])
    memory = torch.cuda.max_memory_reserved() / 1e9 if args.device == "cuda" else float("nan")
    return found | {"one": statistics.median(singly), "GB": memory, "graphs": len(network.graphs)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes", nargs="+", default=["small", "medium", "large-v3-turbo"], choices=SIZES
    )
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--beam", type=int, default=5)
    parser.add_argument("--tokens", type=int, default=16)
    parser.add_argument("--utterances", type=int, default=1024)
    parser.add_argument("--rows", type=int, default=SERVING.rows)
    parser.add_argument("--long", action="store_true", help="30 s windows, as with no starter")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.exit(
            1, "There is no GPU. ARGS='--device cpu --sizes tiny --utterances 8' runs here.\n"
        )
    logging.set_verbosity_error()
    print(
        torch.cuda.get_device_name() if args.device == "cuda" else "CPU",
        f"torch {torch.__version__}",
    )
    for size in args.sizes:
        free_memory()
        rate, batch, latency, (changes,) = baseline(size, args)
        print(f"\n{size}\n  transformers: {rate:.1f} a second at a batch of {batch}; ", end="")
        print(f"one in {1000 * latency:.0f} ms")
        results = {}
        for adapters in 1, MIXED:
            free_memory()
            own = results[adapters] = ours(size, args, changes, adapters)
            print(
                f"  Helivox, {adapters} adapters: {own['rate']:.1f} a second "
                f"({own['rate'] / rate:.1f} times), or {own['whole']:.1f} with language and word "
                f"times; one in {1000 * own['one']:.0f} ms ({own['one'] / latency:.2f} of it); "
                f"{own['GB']:.1f} GB; {own['graphs']} graphs",
                flush=True,
            )
        kept, grown = (results[MIXED][key] / results[1][key] for key in ("rate", "GB"))
        print(f"  Mixed: {kept:.0%} of the throughput, in {grown:.0%} of the memory")


if __name__ == "__main__":
    main()
