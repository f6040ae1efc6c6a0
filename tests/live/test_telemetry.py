import functools
import itertools
import math
import operator
import socket
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helivox.errors import BadInput
from helivox.live.telemetry import METRES, Layout, Link
from helivox_frontend.channels.telemetry import lines
from tests.support import free_port


@pytest.mark.parametrize(
    ("layout", "line", "depth_m"),
    [
        (Layout(), " 142.5\r", 142.5),
        (Layout(), "142,5 m", 142.5),
        (Layout(), "-0.3", 0),
        (Layout(depth="3"), "$PDIV,,+0142.5,M*5D", 142.5),
        (Layout(depth="2"), "12:00:01;142,5;7,2", 142.5),
        (Layout(depth="3"), "DIVER  1   142.5", 142.5),
        (Layout(depth="2", unit="fsw"), "D1,100", 30.64),
        (Layout(depth="2"), "D1,100ft", 30.48),
        (Layout(depth="D1"), "D10=3,D1=142.5,D2=90", 142.5),
        (Layout(depth="D1"), "D1=142,D2=90", 142),
        (Layout(depth="depth"), '{"max_depth": 300, "depth": 142.5}', 142.5),
        (Layout("D1", "2"), "\x02D1,142.5", 142.5),
        (Layout(depth="DEPTH"), "DEPTH=400 Feet", 121.92),
        (Layout(depth="D1"), "D1,120,85,3", 120),
        (Layout(depth="D1"), "D1=120,5 M=3", 120.5),
        (Layout(depth="2", separator=" "), "D1 123,4", 123.4),
        (Layout(depth="2"), "2027-03-01 12:00:01,123.4", 123.4),
        (Layout(depth="2", unit="Feet", separator="\\t"), "D1\t100", 30.48),
        (Layout(depth="2", unit="FSW", separator="tab"), "Diver 1\t100", 30.64),
        (Layout("D1", "2"), "D10,3", None),
        (Layout(depth="D1"), "D2=90", None),
        (Layout(depth="2"), "$SDDPT,310.2,0.5", None),
    ],
)
def test_each_vendors_layout_gives_metres(layout, line, depth_m):
    assert layout.read(line) == (depth_m if depth_m is None else {"depth_m": depth_m})


def test_gas_has_fields_too():
    layout = Layout(depth="2", o2="O2", n2="4")
    assert layout.read("D1,200,O2:2.1%,3") == {"depth_m": 200, "o2_pct": 2.1, "n2_pct": 3}


@pytest.mark.parametrize(
    "line", ["D1", "D1,", "D1,nan", "D1,1e3", "D1,12.3.4", "D1,14\ufffd.5", "D1,9bar", "$P,142*00"]
)
def test_a_malformed_line_is_no_depth(line):
    with pytest.raises(ValueError, match=r"number|checksum|unit"):
        Layout(depth="2").read(line)


@pytest.mark.parametrize(
    ("field", "line", "cause"),
    [
        ("D", "D=21 bar", "unit"),
        ("D", "D=21 bar.", "unit"),
        ("2", "D1 21 bar", "unit"),
        ("D", "D=1,000 ft", "thousands"),
        ("D", "D=1,012.5 ft", "thousands"),
        ("2", "D1 123,4", "separator"),
    ],
)
def test_a_line_that_could_be_misread_says_why(field, line, cause):
    with pytest.raises(ValueError, match=cause):
        Layout(depth=field).read(line)


def test_the_echo_sounder_cannot_be_chosen():
    with pytest.raises(BadInput, match="echo sounder"):
        Layout("$SDDBT", "4").check()


def test_fields_do_not_count_from_the_end():
    with pytest.raises(BadInput, match="count from 1"):
        Layout(depth="-1").check()


@settings(derandomize=True, deadline=None, max_examples=500)
@given(
    st.sampled_from(
        [
            (None, "{}"),
            ("2", "D1;{};7"),
            ("2", "D1\t{}\t7"),
            ("2", "D1  {}  7.5"),
            ("D1", "D10=3 D1={} D2=7"),
            ("D1", "D1: {}, D2: 7"),
            ("Depth", "Depth {}."),
            ("depth", '{{"diver": 1, "depth": "{}"}}'),
        ]
    ),
    st.integers(0, 9999),
    st.sampled_from(["{:.1f}", "{:+07.1f}", "{:8.2f}"]),
    st.sampled_from(["", " ", "  "]),
    st.sampled_from(["", *METRES, "FT"]),
    st.sampled_from(list(METRES)),
)
def test_a_depth_that_was_written_is_read_back(form, tenths, style, gap, unit, usual):
    field, line = form
    line = line.format(style.format(tenths / 10) + (unit and gap + unit))
    depth_m = tenths / 10 * METRES[unit.lower() or usual]
    assert Layout(depth=field, unit=usual).read(line) == {"depth_m": round(depth_m, 2)}


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from([None, "1", "2", "D1", "D1=", "=", "(m)"]),
    st.sampled_from([None, " ", ",", "||"]),
    st.lists(st.sampled_from(["D1", "ft", "(m)", *"019٣,.;=-+ \t$*"])).map("".join) | st.text(),
)
def test_any_line_is_a_depth_or_anothers_or_malformed(field, separator, line):
    with suppress(ValueError):
        values = Layout(depth=field, separator=separator).read(line)
        assert values is None or math.isfinite(values["depth_m"])


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 9999), st.integers(7, 11), st.sampled_from("0123456789.,"))
def test_a_checksum_catches_any_changed_character_of_the_depth(tenths, at, other):
    body = f"PDIV,1,{tenths / 10:05.1f},M"
    checksum, layout = functools.reduce(operator.xor, body.encode()), Layout(depth="3")
    assert layout.read(f"${body}*{checksum:02X}") == {"depth_m": tenths / 10}
    if body[at] != other:
        with pytest.raises(ValueError, match="checksum"):
            layout.read(f"${body[:at]}{other}{body[at + 1 :]}*{checksum:02X}")


def take(source, count):
    return list(itertools.islice(filter(None, source), count))


@pytest.mark.parametrize(
    ("datagrams", "expected"),
    [([b"1\r\n14", b"2.5\r\n3\n"], ["1", "142.5", "3"]), ([b"14", b"15"], ["14", "15"])],
)
def test_a_datagram_is_a_line_unless_its_sender_ends_lines(datagrams, expected):
    next(source := lines(Link("udp", "127.0.0.1", port := free_port())))
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for datagram in datagrams:
            sender.sendto(datagram, ("127.0.0.1", port))
    assert take(source, len(expected)) == expected


def test_a_converter_is_called_again_when_it_hangs_up():
    next(source := lines(Link("tcp", "127.0.0.1", port := free_port())))
    with socket.create_server(("127.0.0.1", port)) as converter:
        converter.setblocking(False)
        heard = []
        for line in source:
            heard += filter(None, [line])
            if len(heard) == 2:
                break
            with suppress(BlockingIOError), converter.accept()[0] as peer:
                peer.sendall(b"142.5\r\n14")
    assert heard == ["142.5", "142.5"]


def test_a_converter_may_call_us():
    next(source := lines(Link("tcp-listen", "127.0.0.1", port := free_port())))
    for depth in "14", "15":
        with socket.create_connection(("127.0.0.1", port)) as converter:
            converter.sendall(f"{depth}\n".encode())
        assert take(source, 1) == [depth]
