"""What each interface adds to the bare engine, and how time and memory grow with the input."""

import statistics
import subprocess
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import openai
from playwright.sync_api import Browser

from benchmarks import workloads
from benchmarks.common import arguments, command, helivox, print_header, print_row, seconds
from benchmarks.console import chromium
from helivox.client import Client
from helivox.condition import Condition
from helivox.manifest import read_manifest
from helivox.pipeline import Pipeline
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.types import Hypothesis, Recogniser, Request
from helivox.transcript import Transcriber, transcribe_all
from tests.support import Up

_AT_ONCE = 8


class Noting:
    """A recogniser that keeps what it was asked, for the bare engine to answer again."""

    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser, self.model, self.requests = recogniser, recogniser.model, list[Request]()

    def submit(self, request: Request, deadline: float | None = None) -> Future[Hypothesis]:
        self.requests.append(request)
        return self._recogniser.submit(request, deadline)


def bare(recogniser: Recogniser, requests: list[Request]) -> None:
    with ThreadPoolExecutor(32) as threads:
        list(threads.map(lambda request: recogniser.submit(request).result(), requests))


def through(transcriber: Transcriber, files: list[Path]) -> None:
    for run in transcribe_all(transcriber, ((file, Condition()) for file in files)):
        list(run)


def over_http(web: openai.OpenAI, files: list[Path]) -> None:
    def send(path: Path) -> None:
        with path.open("rb") as file:
            web.audio.transcriptions.create(file=file, model="whisper-1", timeout=None)

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        list(threads.map(send, files))


def in_console(browser: Browser, up: Up, files: list[Path]) -> float:
    """From choosing the files until the last is done, by the page's clock."""
    with browser.new_page() as page:
        page.goto(f"{up.page}/#files")
        (chooser := page.locator("[type=file]")).evaluate(
            """(chooser, count) => { window.taken = new Promise((done) => {
              let began;
              addEventListener("change", () => (began = performance.now()), true);
              new MutationObserver((changes) => {
                count -= changes.filter((one) => one.removedNodes[0]?.tagName == "PROGRESS").length;
                if (!count) done(performance.now() - began);
              }).observe(document.body, { childList: true, subtree: true });
            }) }""",
            len(files),
        )
        chooser.set_input_files(files, timeout=0)
        taken = page.evaluate("taken") / 1000
        if failures := page.locator(".card .bad").all_inner_texts():
            raise SystemExit(failures[0])
        return taken


def measured(*words: object) -> tuple[float, int]:
    """A command's seconds, and its peak resident memory in MB."""
    began, peak = time.perf_counter(), 0
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command(*words), stdout=quiet, stderr=quiet) as process:
        while process.poll() is None:  # its own, since a child's ru_maxrss starts at its parent's
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak = int(status.split()[0]) if status else peak
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"helivox {words[0]} failed")
    return time.perf_counter() - began, peak // 1024


def compare(inputs: dict[str, list[Path]], model: str) -> None:
    with ExitStack() as held:
        up = held.enter_context(Up(Path(held.enter_context(TemporaryDirectory())), model=model))
        recogniser = held.enter_context(LocalRecogniser.load(model))
        client, browser = held.enter_context(Client(up.address)), held.enter_context(chromium())
        web = openai.OpenAI(base_url=f"{up.page}/v1", api_key="none", max_retries=0)
        for transcriber in Pipeline(recogniser), client:
            through(transcriber, next(iter(inputs.values())) * 16)
        names = "Bare engine", "Python", "gRPC", "HTTP", "Console", "Command", "with --server"
        print_header("Seconds", *names)
        for name, files in inputs.items():
            runs, noting = 9 if name == "word" else 1, Noting(recogniser)
            python = seconds(partial(through, Pipeline(noting), files), runs)
            requests = noting.requests[: len(noting.requests) // runs]
            transcribe = partial(helivox, "transcribe", *files, "--model", model)
            taken = [
                seconds(partial(bare, recogniser, requests), runs),
                python,
                seconds(partial(through, client, files), runs),
                seconds(partial(over_http, web, files), runs),
                statistics.median(in_console(browser, up, files) for _ in range(runs)),
                seconds(transcribe, runs),
                seconds(partial(transcribe, "--server", up.address), runs),
            ]
            print_row(name, *(f"{one:.3g}" for one in taken))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("folder", type=Path, help="keeps the inputs, which take 8 GB")
    parser.add_argument("--parts", nargs="+", default=["word", "files", "recording", "growth"])
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--minutes", type=int, default=36)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    manifest = partial(workloads.small_files, args.corpus, args.folder)
    recording = partial(workloads.recording, args.corpus, args.folder)
    inputs = {
        "word": [workloads.words(args.corpus)[0].audio],
        "files": [row.audio for row in read_manifest(manifest(args.files))],
        "recording": [recording(args.minutes)],
    }
    print(f"`helivox --help`: {seconds(partial(helivox, '--help'), runs=5):.2f} s")
    if chosen := {name: files for name, files in inputs.items() if name in args.parts}:
        compare(chosen, args.model)
    if "growth" in args.parts:
        print_header("Command", "Seconds", "Peak MB")
        for verb, path in (
            *(("transcribe", recording(args.minutes * times)) for times in (1, 10)),
            *(("evaluate", manifest(args.files * times // 2)) for times in (1, 10)),
        ):
            print_row(f"{verb} {path.name}", *measured(verb, path, "--model", args.model))


if __name__ == "__main__":
    main()
