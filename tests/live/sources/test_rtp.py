from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helivox.errors import BadInput
from helivox.live.sources.rtp import HEADER, Receiver
from helivox.live.sources.sdp import Session
from tests.support import sdp

SESSION = Session.parse(sdp(5004, "L16/8000"))


def packet(number, sender=7, first=2**32 - 500, kind=96):
    """20 ms, all of the value `number`. The timestamps wrap after the third."""
    header = HEADER.pack(0x80, kind, number, (first + 160 * number) % 2**32, sender)
    return header + np.full(160, number, ">i2").tobytes()


def receive(packets, session=SESSION):
    skipped = Counter()
    receiver, pieces = Receiver(session, skipped), []
    for index, one in enumerate(packets):
        pieces += receiver.push(one, 0.02 * index)
    numbers = [round(piece.samples[0, 0] * 2**15) for piece in pieces]
    return numbers, [piece.position for piece in pieces], skipped


def test_packets_are_put_in_order_and_each_is_used_once():
    numbers, _, skipped = receive(map(packet, [0, 1, 4, 2, 2, 3, 5]))
    assert (numbers, skipped) == ([0, 1, 2, 3, 4, 5], {"late": 1})


def test_a_packet_that_comes_far_too_late_leaves_its_place_empty():
    numbers, positions, skipped = receive(map(packet, [0, *range(2, 30), 1]))
    assert (numbers, skipped) == ([0, *range(2, 30)], {"late": 1})
    assert positions == pytest.approx([0.02 * number for number in numbers])


def test_one_packet_with_a_wrong_timestamp_costs_no_other():
    assert receive(map(packet, [0, 90, *range(1, 60)]))[0] == list(range(60))


def test_malformed_packets_are_counted_and_skipped():
    bad = [b"", b"hello, this is no RTP", packet(1)[:-1], packet(1)[:12], packet(1, kind=97)]
    report = bytes([0x80, 200]) + bytes(26)
    numbers, _, skipped = receive([packet(0), *bad, report, packet(1)])
    assert (numbers, skipped) == ([0, 1], {"malformed": 5})


def test_sources_extensions_and_padding_are_not_audio():
    dressed = bytes([0xB1]) + packet(5)[1:12] + bytes(4) + b"\xbe\xde\x00\x01\x10abc"
    assert receive([dressed + packet(5)[12:] + b"\0\0\x03"])[::2] == ([5], {})


def test_a_second_sender_is_ignored_until_the_first_has_stopped():
    both = [one for n in range(10) for one in (packet(n), packet(100 + n, sender=8))]
    numbers, _, skipped = receive(both + [packet(110 + n, sender=8) for n in range(30)])
    assert numbers[:10] == list(range(10))
    assert numbers[10:] == list(range(100 + skipped["stray"], 140))
    assert 10 < skipped["stray"] < 30


@pytest.mark.parametrize("rtpmap", ["L24/48000/2", "G722/8000", "opus/48000/2"])
@given(st.lists(st.tuples(st.integers(0x80, 0xBF), st.binary(max_size=60)), max_size=8))
def test_no_packet_stops_the_receiver(rtpmap, parts):
    junk = [bytes([flags, 96]) + bytes(10) + data for flags, data in parts]
    numbers, _, skipped = receive(junk, Session.parse(sdp(5004, rtpmap)))
    assert len(numbers) + skipped.total() <= len(junk)


def test_an_aes67_description_is_understood():
    session = Session.parse(
        "v=0\no=- 1 0 IN IP4 10.0.0.9\ns=Panel\nc=IN IP4 239.69.0.1/32\nt=0 0\n"
        "m=video 6000 RTP/AVP 98\nc=IN IP4 239.1.1.1\n"
        "m=audio 5004 RTP/AVP 98 101 0\na=source-filter: incl IN IP4 239.69.0.1 10.0.0.9\n"
        "a=rtpmap:98 L24/48000/8\na=rtpmap:101 telephone-event/8000\na=ptime:1\n"
    )
    assert (str(session), session.ttl, str(session.sender())) == (
        "rtp://239.69.0.1:5004",
        32,
        "10.0.0.9",
    )
    assert [p and (p.rate, p.tracks) for p in session.payloads.values()] == [
        (48_000, 8),
        None,
        (8_000, 1),
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("L16", "AMR", "names no codec"),
        ("RTP/AVP", "RTP/SAVP", "only RTP/AVP"),
        ("5004", "0", "give its URL"),
        ("c=IN IP4 127.0.0.1", "c=IN IP4 panel", "not an IP address"),
        ("48000", "0", "sample rate"),
        ("m=audio", "m=video", "m=audio"),
    ],
)
def test_a_description_that_cannot_be_used_says_why(old, new, cause):
    with pytest.raises(BadInput, match=cause):
        Session.parse(sdp(5004).replace(old, new))
