import pytest

from helivox.errors import BadInput
from helivox.live.sources.sdp import Session
from tests.support import sdp

TEXT = sdp(5004, "L24/48000/2") + "a=source-filter: incl IN IP4 * 127.0.0.2\r\n"


@pytest.mark.parametrize(
    "typed",
    [
        TEXT.lower(),
        TEXT.replace(" ", "\xa0"),
        TEXT.replace("=", " = ").replace("/", " / ").replace(":", " : "),
        TEXT.replace("\n", "\n\t"),
        TEXT.replace("48000/2", "48000 2"),
    ],
    ids=["case", "pasted", "spaced", "indented", "tracks"],
)
def test_a_typed_description_is_the_same(typed):
    session = Session.parse(typed)
    assert session == Session.parse(TEXT)
    assert (str(session.sender()), session.payloads[96].tracks) == ("127.0.0.2", 2)


@pytest.mark.parametrize(
    ("old", "new"), [("incl", "excl"), ("* ", ""), ("127.0.0.2", "127.0.0.2 127.0.0.3")]
)
def test_a_filter_that_cannot_be_kept_is_not_passed_over(old, new):
    with pytest.raises(BadInput, match="must admit one sender"):
        Session.parse(TEXT.replace(old, new)).sender()
