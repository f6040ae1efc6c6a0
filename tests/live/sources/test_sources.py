"""Real senders on loopback: ffmpeg, an RTSP server, and a sound card that ALSA makes of a file."""

import itertools
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager

import numpy as np
import pytest
from scipy import signal

from helivox.audio.decoding import read_audio
from helivox.audio.samples import resample
from helivox.errors import BadInput
from helivox.live.sources import demuxed
from helivox.live.sources.kinds import parse_source, source_text
from helivox.live.sources.reconnection import Feed
from helivox.live.sources.rtp import HEADER
from helivox.live.sources.rtp_out import RtpSender
from helivox.live.sources.sdp import Session, ip_address
from helivox.live.sources.timeline import Block
from tests.programs import FFMPEG, MEDIAMTX, running, sending, wait_until
from tests.support import RATE, free_port, is_bound, rtp, sample, save, sdp

GROUP = "239.255.77.1"
CODECS = {
    "L16/48000": ("pcm_s16be", 48_000),
    "L24/48000": ("pcm_s24be", 48_000),
    "PCMU/8000": ("pcm_mulaw", 8_000),
    "PCMA/8000": ("pcm_alaw", 8_000),
    "G722/8000": ("g722", 16_000),
    "opus/48000/2": ("libopus", 48_000),
}


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    return save(tmp_path_factory.mktemp("speech") / "a.wav", sample("dive-air")[: 2 * RATE] / 2)


@contextmanager
def following(text, interface=None):
    feed, blocks, stop = Feed(), [], threading.Event()

    def run():
        items = feed.follow(parse_source(text, interface))
        blocks.extend(filter(None, itertools.takewhile(lambda _: not stop.is_set(), items)))

    (thread := threading.Thread(target=run)).start()
    try:
        yield feed, blocks
    finally:
        stop.set()
        thread.join()


def seconds(blocks):
    return sum(block.end - block.start for block in blocks)


def joined(blocks):
    return np.concatenate([block.samples for block in blocks], axis=1)


def likeness(heard, rate, path):
    """The best correlation, since a codec may delay the sound."""
    sent = resample(read_audio(path)[0][0], RATE, rate)
    return signal.correlate(heard, sent).max() / np.linalg.norm(heard) / np.linalg.norm(sent)


@pytest.mark.parametrize("rtpmap", CODECS)
def test_each_codec_comes_over_rtp(rtpmap, speech):
    port, (codec, rate) = free_port(), CODECS[rtpmap]
    with following(sdp(port, rtpmap)) as (feed, blocks):
        wait_until(lambda: is_bound(port))
        with sending(speech, "-ar", rate, *rtp(port, codec)):
            wait_until(lambda: seconds(blocks) > 1.97)
    assert (blocks[0].rate, len(blocks[0].samples), feed.skipped) == (rate, 1, {})
    assert likeness(joined(blocks)[0], rate, speech) > 0.95


def test_eight_tracks_come_by_multicast_bit_for_bit(tmp_path):
    tracks = np.random.default_rng(0).integers(-(2**22), 2**22, (8, RATE)) / np.float32(2**23)
    path, port = save(tmp_path / "eight.wav", *tracks, subtype="PCM_24"), free_port()
    with following(sdp(port, "L24/48000/8", f"{GROUP}/0"), "127.0.0.1") as (_, blocks):
        wait_until(lambda: is_bound(port))
        with sending(path, *rtp(port, "pcm_s24be", address=GROUP)):
            wait_until(lambda: seconds(blocks) > 0.9999)
    np.testing.assert_array_equal(joined(blocks), tracks)


def test_a_sender_that_restarts_is_heard_again_after_a_gap(speech):
    with following(sdp(port := free_port())) as (_, blocks):
        wait_until(lambda: is_bound(port))
        for heard in 1.97, 3.95:
            with sending(speech, *rtp(port)):
                wait_until(lambda heard=heard: seconds(blocks) > heard)
            time.sleep(0.6)
    assert sum(not block.follows for block in blocks) >= 2
    assert blocks[-1].end - blocks[0].start > 4.5


def test_a_source_whose_packets_are_all_of_no_use_can_still_be_closed():
    """Or an SDP with the wrong payload type would keep the port from the mended one."""
    port, closed, packet = free_port(), threading.Event(), HEADER.pack(0x80, 97, 0, 0, 7) + bytes(8)

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as panel:
            for _ in range(500):
                panel.sendto(packet, ("127.0.0.1", port))
                if closed.wait(0.01):
                    return

    with following(sdp(port)) as (feed, _):
        (sender := threading.Thread(target=send)).start()
        wait_until(lambda: feed.skipped)
    assert sender.is_alive()
    closed.set()
    sender.join()


def test_a_stream_that_cannot_be_decoded_can_still_be_closed(tmp_path):
    header = bytes.fromhex("fff14c40081ffc")  # ADTS, for a frame of 64 bytes
    (path := tmp_path / "damaged.aac").write_bytes((header + b"\x55" * 57) * 50)
    assert next(demuxed._demux(str(path), "aac", {}, skipped := Counter(), timed=False)) is None
    assert skipped == {"malformed": 1}


@pytest.mark.parametrize("rtpmap", CODECS)
def test_ffmpeg_plays_what_is_sent(rtpmap, speech, tmp_path):
    (description := tmp_path / "out.sdp").write_text(sdp(port := free_port(), rtpmap))
    arguments = "-v", "error", "-protocol_whitelist", "file,rtp,udp", "-localaddr", "127.0.0.1"
    output = "-probesize", 32, "-i", description, "-t", 2, (heard := tmp_path / "heard.wav")
    audio = np.pad(read_audio(speech)[0], ((0, 0), (0, 60 * RATE)))
    with (
        running(FFMPEG.find(), *arguments, *output, stdin=subprocess.DEVNULL) as player,
        closing(RtpSender(Session.parse(description.read_text()), ip_address("127.0.0.1"))) as out,
    ):
        wait_until(lambda: is_bound(port))
        for start in itertools.takewhile(lambda _: player.poll() is None, range(0, 62 * RATE, 999)):
            out.send(Block(audio[:, start : start + 999], RATE, start / RATE))
            time.sleep(0.008)
    samples, rate = read_audio(heard)
    assert likeness(samples[0], rate, speech) > 0.95


def test_rtsp_is_tried_until_it_is_there_and_again_when_it_is_lost(speech, tmp_path):
    url = f"rtsp://diver:s3cret@127.0.0.1:{(port := free_port())}/bell"
    (config := tmp_path / "server.yml").write_text(
        f"{{rtspAddress: '127.0.0.1:{port}', rtspTransports: [tcp], rtmp: false, hls: false,"
        " webrtc: false, srt: false, logLevel: error, paths: {bell: {}}, authInternalUsers:"
        " [{user: diver, pass: s3cret, permissions: [{action: publish}, {action: read}]}]}"
    )
    with following(url) as (feed, blocks):
        assert wait_until(lambda: feed.problem) == "connection refused"
        with running(MEDIAMTX.find(), config, cwd=tmp_path):
            wait_until(lambda: is_bound(port))
            for codec in "pcm_s16be", "aac":
                output = "-c:a", codec, "-f", "rtsp", "-rtsp_transport", "tcp", url
                with sending(speech, *output, loops=-1):
                    blocks.clear()
                    wait_until(lambda: seconds(blocks) > 2)
                assert "s3cret" not in wait_until(lambda: feed.problem)
                assert joined(blocks).std() == pytest.approx(read_audio(speech)[0].std(), rel=0.3)


def test_a_sound_card_gives_its_channels_apart(tmp_path):
    tracks = np.random.default_rng(0).integers(-9999, 9999, (RATE, 4)).astype("<i2")
    tracks.tofile(tmp_path / "in.raw")
    (config := tmp_path / "asound.conf").write_text(
        f'pcm.panel {{ type file slave.pcm {{ type null }} file "/dev/null" '
        f'infile "{tmp_path}/in.raw" }}'
    )
    script = (  # in a process of its own, since ALSA reads its settings once
        "import sys; from helivox.live.sources import kinds, reconnection\n"
        "for block in reconnection.Feed().once(kinds.parse_source('alsa:panel?channels=4')):\n"
        "    sys.stdout.buffer.write(block.samples.T.tobytes())"
    )
    command, env = [sys.executable, "-c", script], {"ALSA_CONFIG_PATH": config}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as card:
        heard = np.frombuffer(card.stdout.read(4 * tracks.size), "f4").reshape(-1, 4)
        card.kill()
    np.testing.assert_array_equal(heard * 2**15, tracks)


def test_a_recording_is_replayed_once_and_never_ahead_of_the_clock(speech):
    feed, blocks = Feed(), []
    for block in filter(None, feed.follow(parse_source(source_text(str(speech))))):
        assert block.end < time.monotonic() + 0.1
        blocks.append(block)
    np.testing.assert_array_equal(joined(blocks), read_audio(speech)[0])
    assert feed.problem == "the recording has ended"


@pytest.mark.parametrize(
    "text",
    [
        "http://127.0.0.1/a.mp3",
        "concat:a.wav|b.wav",
        "pipe:0",
        "rtp://127.0.0.1:5004",
        "file:relative.wav",
        "rtsp://",
        "rtsp://admin:12/34@nvr/1",
        "rtsp://127.0.0.1/a\r\nb",
        "alsa:tee:default,copy.raw",
        "alsa:default?channels=many",
        "",
    ],
)
def test_no_other_kind_of_source_is_taken(text):
    with pytest.raises(BadInput):
        parse_source(text)


@pytest.mark.parametrize(
    "url", ["rtsp://a:s3@cret@nvr/1", "rtsp://nvr/1?token=cret", "rtsp://nvr/u=a&password=cret.sdp"]
)
def test_a_password_is_never_shown(url):
    source = parse_source(url)
    assert "nvr" in str(source)
    assert "cret" not in f"{source} {source!r}"
