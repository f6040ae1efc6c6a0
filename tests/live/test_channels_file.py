import pytest

from helivox.errors import BadInput
from helivox.live.channel import Channel
from helivox.live.channels_file import read_channels
from tests.support import sdp

FILE = """
[[channel]]
name = "潜水员 1"
source = "panel.sdp"
track = 2
o2_pct = 2
telemetry = "udp://127.0.0.1:4001"
depth_field = 3
"""


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8"):
        (tmp_path / "panel.sdp").write_text("SDP:\n" + sdp(5004, "L24/48000/2"), encoding)
        (tmp_path / "channels.toml").write_text(text, encoding)
        return read_channels(tmp_path / "channels.toml")

    return run


def test_a_file_from_windows_is_the_same(read):
    source = sdp(5004, "L24/48000/2").replace("\r", "")
    link = "udp://127.0.0.1:4001"
    expected = [Channel("潜水员 1", source, 2, o2_pct=2, telemetry=link, depth_field="3")]
    assert read(FILE) == read(FILE.replace("\n", "\r\n"), "utf-8-sig") == expected


@pytest.mark.parametrize(
    ("old", "new"), [('"panel.sdp"', r"'.\panel.sdp'"), ("depth_field = 3", 'depth_field = " 3"')]
)
def test_a_value_may_be_typed_another_way(read, old, new):
    assert read(FILE.replace(old, new)) == read(FILE)


def test_a_name_may_be_a_number(read):
    assert read(FILE.replace('"潜水员 1"', "1"))[0].name == "1"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[[channel]]", "[channel]", r"\[\[channel\]\]"),
        ("track = 2", "depth = 120", "no setting 'depth'; is it depth_m"),
        ("track = 2", "track = 3", "no track 3: the source has tracks 1 to 2"),
        ("track = 2", "recording = 'sometimes'", "recording: .*boolean"),
        ("track = 2", "depth_m = 12,5", "not TOML.*line 5"),
        ('"panel.sdp"', "“panel.sdp”", "line 4.*plain quotes"),
        ("track = 2", "shift = true", "shift is not a switch"),
        ("track = 2", "depth_m = nan", "depth of nan"),
        ("o2_pct = 2", "o2_pct = 200", "impossible gas"),
        ("panel.sdp", "none.sdp", "no such file"),
        ("panel.sdp", "https://127.0.0.1/a.sdp", "'https:' is not a source"),
        ('source = "panel.sdp"', "", "source: field required"),
        ("udp:", "serial:", "telemetry comes from"),
        ("depth_field = 3", FILE, "same name"),
    ],
)
def test_a_mistake_is_named(read, old, new, cause):
    with pytest.raises(BadInput, match=cause):
        read(FILE.replace(old, new))
