import json
import pickle
import re
import string

import grpc
import pytest

from helivox.errors import BadInput
from helivox.live.channel import Channel
from helivox.messages import Code
from helivox.rpc import convert
from helivox.transcript import Notice
from helivox.v1.speech_pb2 import RecognizeResponse
from helivox_frontend.web.application import STATIC


def test_every_message_has_its_chinese_with_the_same_fields():
    source = (STATIC / "chinese-messages.js").read_text()
    chinese = json.loads(re.sub(r",\s*};\s*$", "}", source.partition("export default")[2]))

    def fields(text):
        return {name for _, name, _, _ in string.Formatter().parse(text) if name}

    assert {code: fields(text) for code, text in chinese.items()} == {
        code.code: fields(code.value) for code in Code
    }


@pytest.mark.parametrize(
    ("settings", "field", "code"),
    [
        ({"name": " A"}, "name", "channel-name"),
        ({"source": "http://a"}, "source", "not-a-source"),
        ({"track": 0}, "track", "no-track"),
        ({"interface": "eth0"}, "interface", None),
        ({"rtp_out": "v=0"}, "rtp_out", None),
        ({"depth_m": 2000}, "depth_m", "depth-range"),
        ({"o2_pct": 2}, "depth_m", "depth-needed"),
        ({"depth_m": 9, "o2_pct": 0.02}, "o2_pct", "hypoxic"),
        ({"shift": 9}, "shift", "shift-range"),
        ({"language": "klingon"}, "language", "unknown-language"),
        ({"telemetry": "serial"}, "telemetry", "not-a-link"),
        ({"o2_field": "0"}, "o2_field", "field-number"),
    ],
)
def test_a_wrong_setting_names_its_field_on_the_far_side_too(settings, field, code):
    with pytest.raises(BadInput) as raised:
        Channel(**{"name": "A", "source": "grpc"} | settings).check()
    status, error = grpc.StatusCode.INVALID_ARGUMENT, raised.value
    by_grpc = convert.read_error(status, str(error), convert.write_error(error))
    for received in by_grpc, pickle.loads(pickle.dumps(error)):
        assert (received.field, received.reason) == (field, error.reason)
    assert error.reason.code == code


@pytest.mark.parametrize("time", [None, 0.0, 3.25])
def test_a_notice_keeps_its_code_and_fields_over_grpc(time):
    notice = Notice.of(Code.SKIPPED(seconds=2.345), 2, time)
    convert.write_event(notice, response := RecognizeResponse(), with_words=False)
    assert convert.read_events(response) == [notice]
    assert (notice.reason.code, notice.reason.fields) == ("skipped", {"seconds": "2.3"})
