import json
import re

from helivox.formats.transcripts import Format, JsonLines, SubRip, WebVtt
from helivox.recognition.types import Word
from helivox.transcript import Segment


def segment(text, start=3661.5, rejection=None):
    words = [Word(w, start + n / 2, start + (n + 1) / 2, 0.9) for n, w in enumerate(text.split())]
    end = words[-1].end if words else start + 1
    return Segment(2, start, end, text, 0.9, 2.7, "en", "tiny", tuple(words), rejection)


def test_subtitles_count_their_cues_and_keep_markup_as_text():
    srt, vtt = SubRip("a.wav", False, True), WebVtt("a.wav", False, False)
    srt.render(segment("first"))
    assert srt.render(segment("<b>go")) == "2\n01:01:01,500 --> 01:01:02,000\n[channel 2] ‹b›go\n\n"
    assert vtt.render(segment("<b>&")) == "1\n01:01:01.500 --> 01:01:02.000\n&lt;b&gt;&amp;\n\n"


def test_a_long_segment_becomes_short_cues_with_every_word():
    text = " ".join(f"word{n % 3}" for n in range(40))
    cues = re.findall(r"--> .*\n(.*)", SubRip("", False, False).render(segment(text)))
    assert " ".join(cues) == text
    assert max(map(len, cues)) <= 84


def test_speech_that_was_not_understood_is_marked_in_every_format():
    rejected = segment("", rejection="invented text")
    assert Format("a", True, True).render(rejected) == "a: [channel 2] [not understood]\n"
    assert "[not understood]" in SubRip("a", False, False).render(rejected)
    fields = json.loads(JsonLines("a", False, False).render(rejected))
    assert (fields["text"], fields["understood"], fields["rejection"]) == (
        "",
        False,
        "invented text",
    )
