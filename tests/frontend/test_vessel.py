"""A vessel in this process, with real Whisper behind a switch, and real sockets on loopback."""

import http.server
import json
import math
import queue
import socket
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest

from helivox.acoustics.corrections.envelope import EnvelopeCorrector
from helivox.acoustics.gas import Shift
from helivox.audio.decoding import RawFormat
from helivox.condition import Condition
from helivox.errors import BadInput, Cancelled, HelivoxError, Unavailable
from helivox.live.channel import Channel
from helivox.live.entries import SPEECH, Kind, Phrase, Query
from helivox.live.log_formats import sentence
from helivox.live.sources.recorded import Sent
from helivox.live.sources.timeline import Block
from helivox.pipeline import segmenter
from helivox.recognition.types import Hypothesis, Priority
from helivox.registry import Registry, SavedCondition
from helivox.runtime import threads as background
from helivox.runtime.settings import Settings
from helivox.transcript import Options
from helivox_frontend import vessel
from helivox_frontend.alerts import webhook
from helivox_frontend.alerts.second_pass import calls_in
from helivox_frontend.alerts.spotting import DEFAULT_PHRASES
from helivox_frontend.captions import backlog, scheduler
from helivox_frontend.channels import analysis, losses, runner
from helivox_frontend.records.records import Records
from helivox_frontend.vessel import Vessel
from tests.programs import wait_until
from tests.support import DIVE, RATE, cer, free_port, is_bound, leaked, noise, sample, sdp, text_of

A, B = "Diver 1", "Diver 2"
STOP = np.pad(sample("stop-300m"), (RATE // 2, RATE))


class Switch:
    """The recogniser, which a test can take down or make it hold its answers back."""

    def __init__(self, recogniser):
        self._recogniser, self.model = recogniser, recogniser.model
        self.failure, self.requests, self.held = None, [], None

    def submit(self, request, deadline=None):
        if self.failure:
            raise self.failure
        self.requests.append(request)
        if self.held is None:
            return self._recogniser.submit(request)
        self.held.append((request, answer := Future()))
        return answer

    def release(self):
        held, self.held = self.held, None
        for request, answer in held:
            if answer.set_running_or_notify_cancel():
                answer.set_result(self._recogniser.submit(request).result())


class Ship:
    def __init__(self, folder, recogniser):
        self.folder, self.pool, self._running = folder, Switch(recogniser), ExitStack()

    def start(self, **settings):
        self.close()
        settings = Settings(**{"data_dir": self.folder, "disk_reserve_mb": 0} | settings)
        self.records = self._running.enter_context(closing(Records(settings.vessel)))
        self.vessel = Vessel(self.records, settings, self.pool)
        self._running.callback(self.vessel.close)
        self._ends = {}
        return self

    def close(self):
        self._running.close()

    def add(self, name=A, source="grpc", **settings):
        self.vessel.channels.add(Channel(name, source, **{"language": "en"} | settings), "me")

    def set(self, name=A, **changes):
        self.vessel.channels.update(name, changes, "me")

    def say(self, samples, name=A):
        """All at once, as if it were being spoken now."""
        start = max(time.monotonic(), self._ends.get(name, 0))
        self._ends[name] = start + len(samples) / RATE
        self.vessel.runner(name).push(Block(samples[None], RATE, start))

    def play(self, samples, name=A):
        """In real time."""
        self.vessel.send(name, Sent(samples.tobytes(), RawFormat("f32le", RATE)))

    def entries(self, *kinds, at_least=0):
        def found():
            return list(self.records.search(Query(kinds=kinds)))

        wait_until(lambda: len(found()) >= at_least)
        return found()

    def waiting(self):
        return len(self.records.logbook.all_kept("speech:*", backlog.PendingSpeech))

    def status(self):
        return self.vessel.statuses()[0]


@pytest.fixture
def ship(tmp_path, recogniser):
    with closing(Ship(tmp_path, recogniser).start()) as ship:
        yield ship


def test_interims_come_first_and_an_alert_from_them_is_not_repeated(ship):
    ship.add(depth_m=200)
    ship.vessel.alerts.save(Phrase("leaving the bell"), "me")
    seen, unbroken = [], sample("dive-200m")[: round(3.2 * RATE)]
    with ThreadPoolExecutor() as threads:
        threads.submit(ship.play, np.concatenate([np.tile(unbroken, 2), STOP[-RATE:]]))
        for entries in ship.records.logbook.follow(ship.records.logbook.last_id, 1):
            seen += [entry for entry in entries if entry.kind != Kind.ALARM]
            if any(entry.kind == Kind.CAPTION for entry in seen) and not seen[-1].text:
                break
    kinds = [entry.kind for entry in seen]
    assert {Kind.INTERIM, Kind.ALERT} <= set(kinds[: kinds.index(Kind.CAPTION)])
    assert kinds[-1] == Kind.INTERIM
    (caption,), (alert,) = ship.entries(Kind.CAPTION), ship.entries(Kind.ALERT)
    assert (caption.depth_m, caption.late) == (200, False)
    assert caption.adapter.startswith("starter")
    assert caption.shift == pytest.approx(2.7, rel=0.15)
    assert [hold.about for hold in ship.entries(Kind.HOLD)] == [alert.id]
    assert ship.entries(Kind.INTERIM) == []


def test_while_the_pool_is_down_all_else_goes_on_and_captions_are_filled_in(ship, monkeypatch):
    monkeypatch.setattr(vessel, "BEHIND", 0)
    monkeypatch.setattr(backlog, "_MEMORY_BYTES", {True: -1})  # so they come from the archive
    ship.pool.failure = Unavailable("down")
    ship.add()
    ship.vessel.alerts.save(Phrase("hot water"), "me")
    with ship.vessel.runner(A).voice.listening(raw=False) as voice:
        ship.say(audio := np.pad(sample("dive-200m"), (0, RATE)))
        assert voice.get().samples.size > len(audio) - RATE // 20
    wait_until(lambda: "behind" in ship.status().alarms)
    assert ship.entries(Kind.CAPTION) == []

    ship.start()  # which must lose none of them either
    ship.pool.failure = None
    wait_until(lambda: not ship.vessel._captions.oldest())
    captions = ship.entries(Kind.CAPTION)
    assert cer(DIVE, " ".join(caption.text for caption in captions)) < 8
    assert all(entry.late for entry in [*captions, *ship.entries(Kind.ALERT, at_least=1)])
    assert [gap.topic for gap in ship.entries(Kind.GAP)] == ["not running"]
    ship.start()
    assert not ship.vessel._captions.oldest()


def test_a_restarts_gap_lasts_from_the_last_audio_heard_to_the_first(ship, monkeypatch):
    def slowly(work):
        def delayed(*arguments):
            time.sleep(0.1)
            deaf_at.append(time.time())
            time.sleep(0.1)
            return work(*arguments)

        return delayed

    deaf_at = []
    ship.add(captions=False)
    monkeypatch.setattr(
        scheduler.CaptionScheduler, "close", slowly(scheduler.CaptionScheduler.close)
    )
    monkeypatch.setattr(vessel, "Alerts", slowly(vessel.Alerts))
    ship.start()
    time.sleep(1.1)  # as a source may take to connect
    ship.say(noise(0.1))
    ship.vessel.runner(A).gaps.log(math.inf)
    down, silent = ship.entries(Kind.GAP)
    assert (down.topic, silent.topic, silent.duration > 1) == ("not running", "no audio", True)
    closing_at, starting_at = deaf_at
    back_at = down.time.timestamp() + down.duration
    assert (
        down.time.timestamp() < closing_at < starting_at < silent.time.timestamp() < back_at + 0.01
    )


def test_under_overload_channels_take_turns_guesses_stop_and_old_speech_goes_behind(
    ship, monkeypatch
):
    ship.pool.held = []
    for name in A, B:
        ship.add(name, shift=2.8)
    ship.say(np.tile(STOP, 4), A)
    wait_until(lambda: ship.waiting() == 4)
    ship.say(STOP, B)
    wait_until(lambda: len(ship.pool.held) == 2)
    ship.play(sample("dive-200m")[: 2 * RATE], B)
    assert [request.priority for request, _ in ship.pool.held] == [Priority.FRESH] * 2
    wait_until(lambda: ship.waiting() == 6)

    monkeypatch.setattr(scheduler, "_FRESH", -100)  # all that waits has grown old
    ship.pool.release()
    captions = ship.entries(Kind.CAPTION, at_least=6)
    assert [caption.late for caption in captions if caption.channel == A][1:] == [True] * 3
    assert [request.priority for request in ship.pool.requests[2:] if not request.vocabulary] == [
        Priority.LATE
    ] * 4


@pytest.mark.parametrize(("language", "looks"), [("en", 1), ("zh", 0)])
def test_a_second_pass_raises_an_alert_and_leaves_the_caption_alone(ship, language, looks):
    ship.pool.held = []
    ship.add(language=language, shift=2.8)
    ship.say(STOP)
    for text, confidence in [("No cash.", 0.5), ("no gas", 0.1)][: 1 + looks]:
        wait_until(lambda: ship.pool.held)
        request, answer = ship.pool.held.pop()
        answer.set_result(Hypothesis(text, (), confidence, language, 1, "model"))
    (caption,), alerts = (
        ship.entries(Kind.CAPTION, at_least=1),
        ship.entries(Kind.ALERT, at_least=looks),
    )
    ship.close()
    assert (caption.text, len(ship.pool.requests)) == ("No cash.", 1 + looks)
    assert [(alert.topic, alert.text) for alert in alerts] == [("no gas", "No cash.")] * looks
    assert ("no gas" in request.vocabulary) == looks


@pytest.mark.parametrize(
    ("again", "caption", "found"),
    [
        ("I've got no gas", "I've got no bag.", ["no gas"]),
        ("mayday", "没地。", ["mayday"]),
        ("there's a fire", "Tell me.", []),
        ("business on all stop", "Business on all stages.", []),
    ],
)
def test_a_second_pass_must_be_a_call_that_sounds_like_the_caption(again, caption, found):
    assert [phrase.text for phrase in calls_in(again, caption, DEFAULT_PHRASES)] == found


def test_speech_that_can_never_be_captioned_is_logged_as_a_gap(ship):
    ship.pool.failure = HelivoxError("recognition failed")
    ship.add()
    ship.say(STOP)
    (gap,) = ship.entries(Kind.GAP, at_least=1)
    assert (gap.topic, "recognition failed" in gap.text) == ("not captioned", True)


def test_what_is_switched_off_leaves_no_trace_and_stays_off(ship):
    (file := ship.folder / "channels.toml").write_text(f'[[channel]]\nname="{A}"\nsource="grpc"\n')
    ship.start().set(recording=False, captions=False)
    file.write_text(file.read_text() + 'language="en"\n')
    ship.start().say(STOP)
    wait_until(lambda: ship.status().shift > 2)  # the voice is still followed
    ship.start()
    assert (ship.pool.requests, ship.records.archive.files()) == ([], [])
    assert [(entry.text, entry.who) for entry in ship.entries(Kind.CHANGED)][1] == (
        "recording off, captions off",
        "me",
    )
    ship.set(captions=True)
    ship.say(STOP)
    (caption,) = ship.entries(Kind.CAPTION, at_least=1)
    with pytest.raises(BadInput, match="not recorded"):
        ship.records.clip(caption.id)
    with pytest.raises(BadInput, match="remove it there"):
        ship.vessel.channels.remove(A, "me")

    file.write_text("")
    ship.start()
    wait_until(lambda: "channels-file" in ship.status().alarms)
    file.write_text(f'[[channel]]\nname="{B}"\nsource="grpc"\n')
    assert [status.channel.name for status in ship.start().vessel.statuses()] == [B]


def test_what_was_said_with_captions_off_stays_private_however_late_it_is_heard(ship):
    ship.add(captions=False)
    ship.set(captions=True)
    ship.vessel.runner(A).push(Block(STOP[None], RATE, time.monotonic() - 3))
    wait_until(lambda: ship.status().shift > 2)
    ship.close()
    assert ship.pool.requests == []


def test_telemetry_moves_the_voice_and_picks_the_condition(ship, monkeypatch):
    registry = Registry(ship.folder / "store")
    registry.update("bounce", lambda _: SavedCondition("bounce", Condition(40, 8, 16)))
    registry.update("deep", lambda _: SavedCondition("deep", Condition(300)))
    link = {"telemetry": f"udp://127.0.0.1:{(port := free_port())}", "o2_field": "O2"}
    ship.add(A, depth_field="D1", **link)
    ship.add(B, depth_field="D2", **link)
    wait_until(lambda: is_bound(port))
    with socket.socket(type=socket.SOCK_DGRAM) as feed:
        for text in "D1=x O2=1", "D1=9999 O2=1", "D1=300 D2=20 O2=1.3":
            feed.sendto(text.encode(), ("127.0.0.1", port))
    wait_until(lambda: [status.depth_m for status in ship.vessel.statuses()] == [300, 20])
    wait_until(lambda: ship.status().shift == round(Shift.at(300, 1.3).factor, 2))
    assert [status.skipped_lines for status in ship.vessel.statuses()] == [2, 0]
    ship.say(STOP)
    (caption,) = ship.entries(Kind.CAPTION, at_least=1)
    assert (caption.depth_m, caption.condition) == (300, "deep")

    ship.set(depth_m=100, o2_pct=21)
    wait_until(lambda: ship.status().shift == 1.82)
    monkeypatch.setattr(runner, "STALE", 0)
    wait_until(lambda: "stale-depth" in ship.status().alarms)


def test_a_change_of_depth_reads_no_store_and_takes_the_saved_gas(ship, monkeypatch):
    saved = SavedCondition("bounce", Condition(40, 8, 16))
    Registry(ship.folder / "store").update("bounce", lambda _: saved)
    ship.add(condition="bounce")
    ship.vessel._store_thread.stop()
    monkeypatch.setattr(analysis, "Router", None)
    for depth in 150, 10:
        ship.set(depth_m=depth)
        shift = Shift.at(depth, 8, 16)
        wait_until(lambda shift=shift: ship.vessel.runner(A).voice.shift == shift)


def test_a_saved_gas_that_was_edited_reaches_a_channel_that_has_not_changed(ship):
    registry = Registry(ship.folder / "store")
    registry.update("bounce", lambda _: SavedCondition("bounce", Condition(40, 8, 16)))
    ship.add(condition="bounce")
    assert ship.status().shift == round(Shift.at(40, 8, 16).factor, 2)
    registry.update("bounce", lambda _: SavedCondition("bounce", Condition(150, 2, 0)))
    wait_until(lambda: ship.status().shift == round(Shift.at(150, 2, 0).factor, 2))


@pytest.mark.parametrize("front_end", ["physspeed", "soft-das", "none"])
def test_the_log_has_the_shift_of_the_voice_under_any_correction(ship, front_end):
    saved = SavedCondition("other", Condition(front_end=front_end))
    Registry(ship.folder / "store").update("other", lambda _: saved)
    ship.pool.held = []
    ship.add(condition="other")
    ship.say(STOP)
    wait_until(lambda: ship.pool.held)
    ship.pool.held[0][1].set_result(Hypothesis("All stop.", (), 1, "en", 1, "model"))
    (caption,) = ship.entries(Kind.CAPTION, at_least=1)
    assert caption.shift == pytest.approx(2.8, rel=0.15)


def test_an_interim_in_doubt_takes_the_language_last_heard(ship):
    def submit(request, deadline=None):
        is_first = request.priority != Priority.INTERIM
        language = request.language or ("zh" if is_first else "en")
        sureness = 1 if is_first or request.language else 0.6
        (answer := Future()).set_result(Hypothesis(language, (), 1, language, sureness, "model"))
        return answer

    ship.pool.submit = submit
    ship.add(language=None, shift=2.8)
    ship.play(STOP[: -RATE // 5])
    ship.entries(Kind.CAPTION, at_least=1)
    shown = []
    ship.records.logbook.show = shown.append
    ship.play(np.tile(sample("dive-200m")[: round(3.2 * RATE)], 2))
    wait_until(lambda: any(entry.text for entry in shown))
    assert {entry.language for entry in shown if entry.text} == {"zh"}


def test_a_channels_file_that_vanishes_raises_an_alarm_and_its_channels_stay(ship):
    (file := ship.folder / "channels.toml").write_text(f'[[channel]]\nname="{A}"\nsource="grpc"\n')
    ship.start()
    file.rename(aside := file.with_suffix(".bak"))
    wait_until(lambda: "channels-file" in ship.status().alarms)
    aside.rename(file)
    wait_until(lambda: "channels-file" not in ship.status().alarms)
    file.unlink()
    ship.start()
    wait_until(lambda: ship.vessel.channels.file_is_missing)
    ship.vessel.channels.remove(A, "me")  # which is how to do without the file
    assert (ship.vessel.statuses(), ship.start().vessel.channels.declared) == ([], {})


def test_a_doubtful_sound_leaves_the_listeners_voice_alone(ship, monkeypatch):
    monkeypatch.setattr(segmenter, "_CERTAIN", 2)  # so that it doubts even a word
    ship.pool.held = []
    ship.add()
    ship.say(STOP)
    wait_until(lambda: ship.pool.held)
    assert ship.status().shift == 1
    ship.pool.release()


def test_a_channel_that_the_file_once_had_raises_no_alarm_once_it_is_removed(ship):
    ship.records.logbook.keep("declared", {B: Channel(B, "grpc")})
    assert ship.start().vessel.channels.declared == {}


def test_a_failure_in_any_thread_raises_an_alarm_and_the_work_goes_on(ship, monkeypatch):
    monkeypatch.setattr(background, "failed_at", {})
    ship.add()
    with monkeypatch.context() as patch:
        patch.setattr(runner.SignalHealth, "push", lambda *_: 1 / 0)
        ship.say(noise(0.1))
        wait_until(lambda: "internal" in ship.status().alarms)
    ship.say(STOP)
    assert "stop" in ship.entries(Kind.CAPTION, at_least=1)[0].text.lower()
    alarm = next(entry for entry in ship.entries(Kind.ALARM) if entry.topic == "internal")
    assert (alarm.code, alarm.fields) == ("internal", {"work": "analysis"})


def test_a_notice_does_not_repeat_the_channel_and_time_of_its_entry(ship):
    ship.add(depth_m=0)
    ship.say(STOP)
    (notice,) = ship.entries(Kind.NOTICE, at_least=1)
    assert notice.text.startswith(("the voice has a shift", "the voice may be"))


def test_a_caption_can_be_replayed_while_the_store_is_down(ship, monkeypatch):
    def down(*_):
        raise Unavailable("down")

    ship.add(shift=2.8)
    ship.say(STOP)
    (caption,) = ship.entries(Kind.CAPTION, at_least=1)
    wait_until(lambda: ship.records.archive.clip(A, caption.steady, caption.steady + 1))
    monkeypatch.setattr(Registry, "conditions", down)
    assert ship.vessel.corrected_clip(caption.id).startswith(b"fLaC")


@pytest.mark.parametrize(("old", "new"), [(1, 2.7), (2.7, 1), (1.8, 2.7)])
def test_a_change_of_the_shift_makes_no_click(old, new):
    tones = np.sin(2 * np.pi * np.arange(RATE)[:, None] / RATE * np.arange(150, 2000, 150))
    first, second = np.split((0.02 * tones.sum(axis=1)).astype("f4"), [RATE // 2 + 77])
    corrector = EnvelopeCorrector(RATE, Shift(old))
    before = corrector.push(first)
    corrector.move(Shift(new))
    bends = np.abs(np.diff(np.concatenate([before, corrector.push(second)]), 2))
    steady = max(bends[RATE // 4 : len(before) - 2].max(), bends[-RATE // 4 :].max())
    assert bends[len(before) - 2 : -RATE // 4].max() < 1.5 * steady


def test_a_listener_gets_what_was_said_and_then_learns_that_the_channel_has_closed(ship):
    ship.add(captions=False)
    voice = ship.vessel.runner(A).voice
    with voice.listening(raw=True) as early:
        ship.say(noise(0.1))
        ship.vessel.runner(A).close()
        assert early.get_nowait().samples.size == RATE // 10
        with voice.listening(raw=True) as late:
            for blocks in early, late:
                with pytest.raises(queue.ShutDown):
                    blocks.get_nowait()


def test_the_voice_is_clear_breathing_is_audible_and_a_slow_listener_stalls_nothing(ship, pipeline):
    ship.add(depth_m=200, captions=False, rtp_out=sdp(port := free_port()))
    breath = np.concatenate([noise(1, 0.001), noise(0.7, 0.05), noise(0.3, 0.001)])
    audio, voice = np.concatenate([sample("dive-200m"), breath]), ship.vessel.runner(A).voice
    with (
        voice.listening(raw=False) as heard,
        voice.listening(raw=True) as slow,
        socket.socket(type=socket.SOCK_DGRAM) as player,
    ):
        player.bind(("127.0.0.1", port))
        parts = []
        for block in np.array_split(audio, 300):
            ship.say(block)
            parts.append(heard.get().samples[0])
        assert slow.qsize() == 50
        assert len(player.recv(2000)) == 12 + 960
    corrected = np.concatenate(parts)
    options = Options(raw=RawFormat("f32le", RATE))
    as_air = pipeline.transcribe(corrected.tobytes(), Condition(shift=1, language="en"), options)
    assert cer(DIVE, text_of(as_air)) < 10
    assert corrected[-RATE : -RATE // 2].std() > 0.05 / 4
    with pytest.raises(BadInput, match="in use"):
        ship.add(B, sdp(port))


def test_alarms_begin_and_clear_and_reach_a_webhook_that_was_down(ship, monkeypatch):
    posts = []

    class Receiver(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            posts.append((body["kind"], body["topic"], self.headers["Authorization"]))
            self.send_response(204)
            self.end_headers()

    monkeypatch.setattr(runner, "DEAD", 1)
    monkeypatch.setattr(webhook, "_RETRY", 0.1)
    url = f"http://a:b@127.0.0.1:{(port := free_port())}/hook"
    ship.start(webhook_url=url).add(captions=False, recording=False)
    wait_until(lambda: {"dead", "webhook"} <= set(ship.status().alarms))
    ship.start(webhook_url=url)
    with http.server.HTTPServer(("127.0.0.1", port), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ship.play(np.clip(noise(2, 1), -1, 1))
        wait_until(lambda: ("alarm", "clipping", "Basic YTpi") in posts)
        server.shutdown()
    assert [topic for _, topic, _ in posts].count("dead") == 1

    monkeypatch.setattr(runner, "DEAD", 1000)
    ship.add(B, captions=False, silence_alarm_s=0.5)
    ship.say(np.zeros(RATE, "f4"), B)
    wait_until(lambda: any("flat" in alarm.text for alarm in ship.entries(Kind.ALARM)))
    ship.say(noise(20), B)
    wait_until(lambda: (B, "dead") in [(e.channel, e.topic) for e in ship.entries(Kind.CLEARED)])


def test_a_full_disk_raises_an_alarm_and_the_captions_go_on(ship):
    ship.start(disk_reserve_mb=2**40).add()
    ship.say(STOP)
    wait_until(lambda: {"disk-full", "not-recording"} <= set(ship.status().alarms))
    assert "stop" in ship.entries(Kind.CAPTION, at_least=1)[0].text.lower()
    assert ship.entries(Kind.GAP, at_least=1)[0].topic == "not recorded"


def test_a_break_is_logged_and_ends_the_utterance_and_a_new_sender_takes_over(ship):
    ship.add()
    ship.play(STOP[:-RATE])
    assert "stop" in ship.entries(Kind.CAPTION, at_least=1)[0].text.lower()
    time.sleep(2)
    with ThreadPoolExecutor() as threads:
        older = threads.submit(ship.play, noise(60, 0.001))
        (gap,) = ship.entries(Kind.GAP, at_least=1)
        ship.play(noise(0.5))
        assert isinstance(older.exception(), Cancelled)
    assert (gap.topic, gap.duration > 0) == ("no audio", True)


@pytest.mark.parametrize("captions", [True, False])
def test_a_leak_is_left_to_its_own_channel_unless_that_has_no_captions(ship, captions):
    ship.add(A, captions=captions)
    ship.add(B)
    start = time.monotonic()
    ship.vessel.runner(A).push(Block(STOP[None], RATE, start))
    wait_until(lambda: ship.pool.requests or not captions)
    ship.vessel.runner(B).push(Block(leaked(STOP)[None], RATE, start))
    found = ship.entries(Kind.CAPTION, Kind.NOTICE, at_least=1 + captions)
    assert {(entry.channel, entry.code) for entry in found} == (
        {(A, None), (B, "copy")} if captions else {(B, None)}
    )


def test_lost_packets_mark_the_speech_and_raise_an_alarm_that_clears(ship, monkeypatch):
    ship.add()
    start, size, audio = time.monotonic() - 4, RATE // 50, sample("dive-200m")[: 4 * RATE]
    for number, at in enumerate(range(0, len(audio), size)):
        is_lost = number % 5 in (1, 3)
        samples = audio[None, at : at + size] * np.float32(not is_lost)
        ship.vessel.runner(A).push(Block(samples, RATE, start + at / RATE, lost=0.02 * is_lost))
    (alarm,) = ship.entries(Kind.ALARM, at_least=1)
    assert (alarm.topic, alarm.code) == ("breaking-up", "breaking-up")
    ship.say(STOP)
    *broken, whole = ship.entries(*SPEECH, at_least=2)
    assert [entry.lost_s / entry.duration for entry in broken] == pytest.approx(
        [0.45] * len(broken), abs=0.06
    )
    assert "of audio missing" in sentence(broken[0])
    assert whole.lost_s is None
    monkeypatch.setattr(losses, "_WITHIN", 0.1)
    assert ship.entries(Kind.CLEARED, at_least=1)[0].about == alarm.id


def test_a_stored_channel_that_would_be_refused_says_why_and_stops_no_other(ship):
    source = sdp(free_port()) + "a=source-filter: excl IN IP4 * 127.0.0.2\r\n"
    stored = Channel(B, source, depth_field="-1")
    with pytest.raises(BadInput, match="one sender"):
        ship.start().vessel.channels.add(stored, "me")
    ship.records.logbook.keep("channels", {B: stored})
    ship.start().add()
    wait_until(lambda: "one sender" in (ship.vessel.statuses()[0].problem or ""))
    ship.set(B, source="grpc", depth_field=None)
    assert [status.problem for status in ship.vessel.statuses()] == [None, None]
