"""The console in real Chromium, on the demo dive, as a supervisor uses it."""

import io
import json
import re
import zipfile
from copy import replace

import pytest
from playwright.sync_api import expect

from benchmarks.console import chromium, flood, interrupting, memory
from helivox.audio.decoding import read_audio
from helivox.live.channel import Channel
from helivox.live.entries import Kind, Query
from helivox.live_client import LiveClient
from helivox.training_client import TrainingClient
from helivox_frontend.web.application import STATIC
from tests.programs import wait_until
from tests.support import DIVE, Up, cer, sample_path

DIVER = "Demo diver 1 (simulated)"
MARKUP = '<img src=x onerror="document.title=1"><b>&amp;'


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    keys = "day shift:operator:k1, client:viewer:k2"
    with Up(tmp_path_factory.mktemp("console"), "--demo", keys=keys) as up:
        up.wait_for("Still serving")
        yield up


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def vessel(up):
    with LiveClient(up.address, "k1") as client:
        yield client


@pytest.fixture
def visit(up, browser):
    """Any error in a page's script, or a request to another host, fails the test."""
    pages, faults = [], []

    def open_page(key="k1", view="live", **options):
        # With no GPU, drawing an alert's pulse would slow all else.
        pages.append(page := browser.new_page(reduced_motion="reduce", **options))
        page.set_default_timeout(120_000)
        page.on("pageerror", faults.append)
        page.on(
            "request", lambda r: up.page in r.url or r.url[:5] == "data:" or faults.append(r.url)
        )
        page.goto(f"{up.page}/#{view}")
        page.locator("[type=password]").fill(key)
        page.locator("[autocomplete=username]").fill("安娜")
        page.keyboard.press("Enter")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def strip(page, name=DIVER):
    return page.get_by_role("region", name=name, exact=True)


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def test_the_demo_prints_the_dives_words(up):
    assert cer(DIVE, up.output.partition("Ray Serve:")[2].partition("Still serving")[0]) < 5


def test_captions_appear_and_a_line_is_replayed_by_the_keyboard(visit):
    page = visit()
    expect(strip(page).locator(".captions")).to_contain_text("in front of me")
    expect(strip(page).locator(".state")).to_contain_text(
        re.compile(r"200 m · shift 2\.\d+receiving")
    )
    strip(page).locator(".captions").focus()
    for key in "ArrowUp", "ArrowUp", "Enter":
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("hot water")
    expect(page.locator("dialog audio")).to_have_count(2)
    wait_until(
        lambda: page.locator("dialog audio").last.evaluate("audio => audio.currentTime > 0.2")
    )
    for picture in page.locator("dialog img").all():
        wait_until(lambda: picture.evaluate("image => image.naturalWidth > 100"))  # noqa: B023
    path = page.locator("dialog img").first.evaluate("image => image.src").removesuffix("raw.png")
    raw, corrected = (
        read_audio(page.request.get(f"{path}{v}.flac").body())[0] for v in ("raw", "corrected")
    )
    assert raw.shape == corrected.shape
    assert (
        abs(corrected[:, 1:] - corrected[:, :-1]).mean() < abs(raw[:, 1:] - raw[:, :-1]).mean() / 2
    )


def test_one_touch_changes_between_the_corrected_voice_and_the_raw(visit):
    page = visit()
    expect(strip(page)).to_be_visible()
    page.evaluate(
        "window.played = 0; const start = AudioBufferSourceNode.prototype.start;"
        "AudioBufferSourceNode.prototype.start = function (at) "
        "{ played++; start.call(this, at) };0"
    )
    asked = []
    page.on(
        "websocket",
        lambda socket: socket.on("framesent", lambda text: asked.append(json.loads(text))),
    )
    for name, raw in ("Listen", False), ("Raw", True), ("Raw", False):
        press(strip(page), name)
        before = page.evaluate("played")
        wait_until(lambda: page.evaluate("played") > before + 10)  # noqa: B023
        assert [one for one in asked if "raw" in one][-1] == {"channel": DIVER, "raw": raw}


def test_a_recording_is_transcribed_played_and_saved(visit, tmp_path):
    page = visit(view="files")
    recording = {
        "name": f"{MARKUP}.opus",
        "mimeType": "audio/ogg",
        "buffer": sample_path("dive-200m").read_bytes(),
    }
    page.locator("[type=file]").set_input_files(
        [recording | {"name": "notes.txt", "buffer": b"text " * 99}, recording]
    )
    good, bad = page.locator(".card").all()
    expect(bad).to_contain_text("not an audio file")
    expect(good.locator("header")).to_contain_text(f"{MARKUP}.opusDone")
    assert cer(DIVE, " ".join(good.locator(".text").all_inner_texts())) < 5
    good.get_by_text("hot water").click()
    wait_until(lambda: good.locator("audio").evaluate("audio => audio.currentTime > 4"))
    saved = []
    for name in "Subtitles (SRT)", "Corrected audio":
        with page.expect_download() as download:
            press(good, name)
        saved.append(download.value.path())
    assert saved[0].read_text().startswith("1\n00:00:00,")
    assert read_audio(saved[1])[0].shape == read_audio(recording["buffer"])[0].shape


def test_an_alert_stays_until_an_operator_acknowledges_it(visit, vessel):
    watcher, page = visit("k2", "settings"), visit(view="files")
    for one in watcher, page:
        expect(one.locator(".warnings .alert")).to_contain_text(re.compile("mayday.*Demo diver 2"))
    assert watcher.get_by_role("button", name=re.compile("Acknowledge|Add|Edit")).count() == 0
    assert watcher.request.post(f"{watcher.url.partition('#')[0]}api/Acknowledge").status == 403
    page.reload()
    expect(page.locator(".warnings .alert")).to_be_visible()
    for key in "a", "Enter":
        page.keyboard.press(key)
    for one in watcher, page:
        expect(one.locator(".warnings .alert")).to_have_count(0)
    (alert,) = vessel.search(Query(kinds=(Kind.ALERT,)))
    assert alert.closed_by == "day shift (安娜)"


def test_an_incident_is_held_and_exported(visit, vessel):
    page = visit(view="log")
    press(page, "Hold an incident")
    page.get_by_label("Reason").fill("lost tool")
    page.keyboard.press("Enter")
    expect(page.locator("details")).to_contain_text("lost tool")
    press(page, "Export")
    with page.expect_download() as download:
        press(page.get_by_role("dialog"), "Export")
    with zipfile.ZipFile(io.BytesIO(download.value.path().read_bytes())) as export:
        assert (export.testzip(), "lost tool" in export.read("log.csv").decode()) == (None, True)
        assert sum(name.endswith("_raw.flac") for name in export.namelist()) >= 3


def test_corrections_are_kept_as_text(visit):
    live, page = visit(), visit(view="log")
    expect(strip(live).locator(".captions")).to_contain_text("hot water")
    page.get_by_label("Channel").select_option(DIVER)
    for words, text in ("bell", "I am leaving the bell."), ("pipe", "I see it."), ("water", MARKUP):
        page.get_by_role("searchbox").fill(words)
        page.keyboard.press("Enter")
        expect(page.locator(".entries li").filter(has_not_text=words)).to_have_count(0)
        page.locator(".entries button.line").last.press("e")
        page.keyboard.press("Control+a")
        page.keyboard.type(text)
        page.keyboard.press("Enter")
        expect(page.locator(".entries")).to_contain_text(f"{text}corrected")
    page.reload()
    page.get_by_label("Show").select_option("corrected")
    expect(page.locator(".entries li")).to_have_count(3)
    for one, lines in (page, ".entries"), (live, ".strips"):
        expect(one.locator(lines)).to_contain_text(MARKUP)
        assert one.locator("main img").count() == 0


def test_settings_are_edited_and_a_real_channel_ends_the_demo(visit, vessel, up):
    page = visit(view="settings")

    def fill_in(**values):
        for label, value in values.items():
            page.get_by_role("dialog").get_by_label(label).first.fill(value)
        press(page, "Save")

    press(page, "Add a channel")
    fill_in(Name=MARKUP, Source="rtsp://a:s3cret@127.0.0.1:1/x", Depth="-5")
    expect(page.locator("label:has([name=depth_m])")).to_contain_text("outside 0 to 1000 m")
    expect(page.locator("[name=depth_m]")).to_be_focused()
    fill_in(Depth="120")
    press(page.get_by_role("row").filter(has_text=MARKUP), "Edit")
    page.get_by_role("checkbox", name="Captions").uncheck()
    fill_in(Depth="")
    expect(page.get_by_role("dialog")).to_have_count(0)
    (status,) = wait_until(lambda: len(found := vessel.channels()) == 1 and found)
    assert (status.channel.name, status.channel.captions, status.depth_m) == (MARKUP, False, None)
    wait_until(
        lambda: "mayday" not in str(list(vessel.search(Query(only_open=True, kinds=(Kind.HOLD,)))))
    )
    *_, change = vessel.search(Query(channels=(MARKUP,), kinds=(Kind.CHANGED,)))
    assert change.text == "depth_m none, captions off"

    press(page, "Add a condition")
    fill_in(Name="钟", Depth="200", Words="脐带，bailout")
    expect(page.get_by_role("row").filter(has_text="钟")).to_be_visible()
    with TrainingClient(up.trainer, "k1") as trainer:
        saved = next(one.condition for one in trainer.conditions() if one.name == "钟")
    assert (saved.depth_m, saved.vocabulary) == (200, ("脐带", "bailout"))
    press(page, "Add a phrase")
    fill_in(Phrase="lost the crane")
    press(page.get_by_role("row").filter(has_text="lost the crane"), "Remove")
    assert vessel.phrases()[-1].text == "lost the crane"
    press(page.get_by_role("dialog"), "Remove")
    expect(page.get_by_text("lost the crane")).to_have_count(0)


def test_the_corrections_become_a_job_whose_adapter_is_promoted(visit, up):
    """Now that the demo has ended, since training takes only what captions leave over."""
    page = visit(view="log")
    press(page, "Make a corpus of the corrections")
    corpus = re.search("[0-9a-f]{16}", page.locator("dialog > p").inner_text())[0]
    press(page, "Close")
    page.keyboard.press("4")
    page.get_by_label("Examples, at most").fill("8")
    press(page, "Start a job")
    expect(page.get_by_role("row").filter(has_text=corpus)).to_be_visible()
    with page.expect_popup(timeout=500_000) as report:
        page.get_by_role("link", name="Report").click(timeout=500_000)
    expect(report.value.locator("h1")).to_contain_text("tuned on openai/whisper-tiny")
    press(page, "Promote")
    page.get_by_label("Even if it is worse").check()
    press(page.get_by_role("dialog"), "Promote")
    press(page, "Roll back")
    with TrainingClient(up.trainer, "k1") as trainer:
        assert trainer.conditions()[0].adapter == trainer.jobs()[0].adapter
        press(page.get_by_role("dialog"), "Roll back")
        expect(page.locator(".home")).to_have_count(0)
        assert trainer.conditions()[0].adapter is None


def test_a_dead_or_frozen_front_end_is_shown_and_the_page_carries_on(visit, vessel, up):
    page = visit()
    vessel.add_channel(Channel("Bell", "grpc"))
    expect(strip(page, "Bell")).to_contain_text("NO AUDIO")
    (front_end := up.find("serve frontend")).suspend()
    try:
        expect(page.locator("p.lost")).to_be_visible()
    finally:
        front_end.resume()
    expect(page.locator("p.lost")).to_be_hidden()
    with interrupting(up) as records:
        expect(page.locator("p.lost")).to_contain_text("CONNECTION LOST")
        expect(strip(page, "Bell")).to_contain_text("unknown")
        records.logbook.add(Kind.CAPTION, "said meanwhile", channel="Bell")
    expect(strip(page, "Bell").get_by_text("said meanwhile")).to_have_count(1)
    expect(page.locator("p.lost")).to_be_hidden()


def test_a_double_click_acknowledges_one_alert_only(visit, vessel, up):
    with interrupting(up) as records:
        for topic in "fire", "no gas":
            records.logbook.add(Kind.ALERT, topic, channel="Bell", topic=topic)
    page = visit()
    expect(page.locator(".warnings .alert")).to_have_count(2)
    page.evaluate(  # the second click comes the moment that the other alert has moved up
        """() => new MutationObserver((_, watch) => {
          watch.disconnect();
          document.querySelector(".alert .ack").dispatchEvent(new MouseEvent("click", {detail: 2}));
        }).observe(document.querySelector(".warnings ul"), {childList: true})"""
    )
    page.locator(".alert .ack").first.press("Enter")
    expect(page.locator(".warnings .alert")).to_have_count(1)
    page.reload()
    expect(page.locator(".warnings .alert")).to_contain_text("fire")


def test_speech_with_audio_missing_is_marked(visit, vessel, up):
    page, channel = visit(), vessel.channels()[0].channel.name
    expect(strip(page, channel)).to_be_visible()  # or the restart would cut the login off
    with interrupting(up) as records:
        records.logbook.add(Kind.CAPTION, "do open it", channel=channel, duration=2, lost_s=0.8)
    mark = page.locator(".captions .text", has_text="do open it").get_by_text("audio missing")
    expect(mark).to_have_attribute("title", re.compile(r"^0\.8 s of this speech never came"))


def test_a_revision_replaces_its_caption_and_the_log_shows_the_first_text(visit, vessel, up):
    page, channel = visit(), vessel.channels()[0].channel.name
    expect(strip(page, channel)).to_be_visible()  # or the restart would cut the login off
    with interrupting(up) as records:
        first = records.logbook.add(Kind.CAPTION, "打开发门", channel=channel, duration=2)
    expect(page.locator(".captions .text", has_text="打开发门")).to_be_visible()
    with interrupting(up) as records:
        records.logbook.put(replace(first, text="打开阀门"))
        about = {"channel": channel, "about": first.id, "original": first.text}
        records.logbook.add(Kind.REVISED, "打开阀门", **about)
    expect(page.locator(".captions .text", has_text="打开阀门")).to_be_visible()
    expect(page.locator(".captions .text", has_text="打开发门")).to_have_count(0)
    expect(visit(view="log").locator("li.revised")).to_contain_text("打开阀门was: 打开发门")


def test_memory_is_flat_after_20000_captions_and_16_channels_fit_a_tablet(visit, vessel, up):
    names = [f"潜水员 {number}" for number in range(16 - len(vessel.channels()))]
    for name in names:
        vessel.add_channel(Channel(name, "grpc"))
    page = visit(viewport={"width": 768, "height": 1024}, locale="zh-CN")
    expect(page.locator(".strip")).to_have_count(16)
    heap, nodes = flood(up, page, names, 2_000)
    flood(up, page, names, 20_000)
    # A backlog that is still coming in takes room for a while. A leak would never give it back.
    wait_until(lambda: (later := memory(page))[0] < heap + 1 and later[1] < 1.2 * nodes, 240)
    assert page.locator(".captions mark").first.inner_text() == "take"
    for view in "实时", "日志", "文件", "训练", "设置":
        page.get_by_role("link", name=view, exact=True).click()
        assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")


def test_a_wrong_key_gets_no_further_than_the_login(visit):
    page = visit("wrong", locale="zh-CN")
    expect(page.locator("label:has([type=password])")).to_contain_text("密钥不正确")
    assert page.context.cookies() == []


def test_every_text_has_its_chinese():
    chinese = (STATIC / "chinese.js").read_text()
    scripts = "".join(p.read_text() for p in STATIC.glob("*.js") if "chinese" not in p.name)
    texts = set(re.findall(r'\b(?:t|button|field|submit|ranged)\("([^"]+)"', scripts))
    texts |= set(re.findall(r'[\[(, ]"([A-Z][a-z]*,? [a-z][^"]+)"(?!,\n)', scripts))
    assert len(texts) > 110
    assert [text for text in texts if f'"{text}":' not in chinese] == []
