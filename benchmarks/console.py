"""The console under a flood of captions."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

from playwright.sync_api import Browser, Page, expect, sync_playwright

from benchmarks.common import print_header, print_row
from helivox.errors import Unavailable
from helivox.live.channel import Channel
from helivox.live.entries import Kind
from helivox.live_client import LiveClient
from helivox.recognition.types import Word
from helivox_frontend.records.records import Records
from tests.programs import wait_until
from tests.support import Up, from_debian

_QUIET = (
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        expect.set_options(timeout=120_000)  # which only ends a hang
        yield playwright.chromium.launch(executable_path=from_debian("chromium"), args=_QUIET)


@contextmanager
def interrupting(up: Up) -> Iterator[Records]:
    """Kills the front end, and holds its records until the next one may have them."""

    def taken() -> Records | None:
        with suppress(Unavailable):
            return Records(up.folder / "vessel")
        return None

    up.find("serve frontend").kill()
    with closing(wait_until(taken)) as records:
        yield records

    def back() -> bool:
        with suppress(OSError), urlopen(up.page):
            return True
        return False

    wait_until(back)


def flood(up: Up, page: Page, channels: list[str], count: int) -> tuple[float, int]:
    """The page's heap in MB, and its nodes, once it has been sent `count` more captions."""
    words = tuple(
        Word(word, 0, 1, 0.3 + 0.1 * at) for at, word in enumerate(["take", "up", "my", "slack"])
    )
    last = {}
    with interrupting(up) as records, records.logbook.writing():
        for number in range(count):
            channel = channels[number % len(channels)]
            last[channel] = text = f"take up my slack {records.logbook.last_id}"
            records.logbook.add(Kind.CAPTION, text, channel=channel, duration=1, words=words)
    for text in last.values():
        expect(page.locator(".captions").get_by_text(text, exact=True)).to_be_attached()
    return memory(page)


def memory(page: Page) -> tuple[float, int]:
    tools, counts = page.context.new_cdp_session(page), []

    def is_settled() -> bool:
        """A strip fetches its last lines while the backlog is still coming in."""
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 300)))")
        tools.send("HeapProfiler.collectGarbage")
        counts.append(tools.send("Memory.getDOMCounters")["nodes"])
        return counts[-3:] == counts[-1:] * 3 and page.locator("p.lost").is_hidden()

    wait_until(is_settled)
    return tools.send("Runtime.getHeapUsage")["usedSize"] / 2**20, counts[-1]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Up(Path(folder)) as up:
        names = [f"Diver {number}" for number in range(1, 17)]
        with LiveClient(up.address) as live, chromium() as browser:
            for name in names:
                live.add_channel(Channel(name, "grpc"))
            (page := browser.new_page(viewport={"width": 1920, "height": 1080})).goto(up.page)
            expect(page.locator(".strip")).to_have_count(len(names))
            page.evaluate(
                "window.longest = 0; new PerformanceObserver((seen) => seen.getEntries().forEach("
                "(task) => (longest = Math.max(longest, task.duration))))"
                ".observe({type: 'longtask'})"
            )
            print_header("Captions", "Heap, MB", "Nodes", "Longest task, ms (0 if under 50)")
            for count, total in (2_000, 2_000), (20_000, 22_000), (20_000, 42_000):
                print_row(total, *flood(up, page, names, count), page.evaluate("longest"))


if __name__ == "__main__":
    main()
