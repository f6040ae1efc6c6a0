"""Speech that a first pass leaves without words."""

from concurrent.futures import Future

import numpy as np
import pytest

from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation import effort, scenes
from helivox.audio.decoding import RawFormat
from helivox.audio.samples import SPEECH_RATE
from helivox.condition import Condition
from helivox.errors import Overloaded
from helivox.pipeline import Pipeline
from helivox.pipeline.coverage import in_full
from helivox.pipeline.decoder import Decoder
from helivox.pipeline.events import Utterance
from helivox.pipeline.routing import Router
from helivox.pipeline.segmenter import Span
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.types import Hypothesis, Priority, Rejection, Word
from helivox.transcript import Options
from tests.support import DIVE, RATE, cer, noise, sample, save, segments, text_of

FLOATS = Options(raw=RawFormat("f32le", RATE))
SENTENCE = sample("dive-200m")[: round(3.4 * RATE)]
NOTHING = Hypothesis("", (), 0, "en", 1, "model", Rejection.NOT_SPEECH)


def said(text, start, end, confidence=0.9, language="en", sure=1.0):
    texts = text.split()
    edges = np.linspace(start, end, len(texts) + 1).tolist()
    words = tuple(map(Word, texts, edges[:-1], edges[1:], [confidence] * len(texts), strict=True))
    return Hypothesis(text, words, confidence, language, sure, "model")


REST = said("It's not too soon.", 0.1, 1.9)


def heard(answers, voiced=((0.3, 0.9), (1.1, 2.7)), condition=Condition(), cries=()):  # noqa: B008
    """`answers` are by the seconds of audio that they are for. The pause lies at 1 s of 3."""
    asked = []

    def submit(request):
        asked.append((request.id, request.revision))
        if not (hypothesis := answers.get(round(len(request.samples) / SPEECH_RATE))):
            raise Overloaded("full")
        (answer := Future()).set_result(hypothesis)
        return answer

    span = Span(0, 3, 0.3, 2.7, True, voiced, cries)
    utterance, decoder = Utterance(1, 0, span, noise(3), RATE, Shift()), Decoder(submit)
    decoding = decoder.start("stream", utterance, Router(condition, None, None), Priority.BULK)
    parts = [part.segment for part in in_full(decoder, decoding)]
    assert len(set(asked)) == len(asked), "the queue would take them for the same work"
    return parts


def test_words_that_cover_the_speech_are_asked_for_once():
    (only,) = heard({3: said("No, it's not too soon.", 0.3, 2.6)})
    assert (only.text, only.confidence) == ("No, it's not too soon.", 0.9)


@pytest.mark.parametrize("whole", [said("No.", 0.3, 0.9), said("soon.", 2.3, 2.7)])
def test_speech_beside_the_words_is_recognised_by_itself(whole):
    voiced = ((0.3, 0.9), (1.1, 2.7)) if whole.text == "No." else ((0.3, 1.9), (2.1, 2.7))
    parts = heard({3: whole, 1: said("No.", 0.1, 0.9), 2: REST}, voiced)
    assert sorted(part.text for part in parts) == ["It's not too soon.", "No."]
    assert parts[0].end <= parts[1].start <= parts[1].words[0].start


def test_speech_that_still_has_no_words_is_not_understood():
    no = said("No.", 0.3, 0.9)
    first, second = heard({3: no, 1: no, 2: NOTHING})
    assert (first.text, second.text, second.rejection) == ("No.", "", Rejection.NOT_SPEECH)
    assert (second.start, second.end) == pytest.approx((1, 2.7), abs=0.11)


def test_one_word_stretched_over_a_sentence_is_tried_again_at_a_pause():
    parts = heard({3: said("No.", 0.3, 2.7), 1: said("No.", 0.3, 0.9), 2: REST})
    assert [part.text for part in parts] == ["No.", REST.text]


def test_with_no_pause_such_a_word_is_no_confident_whole():
    caption, rest = heard({3: said("No.", 0.3, 2.7)}, voiced=((0.3, 2.7),))
    assert caption.confidence == caption.words[0].confidence < 0.5
    assert (rest.text, rest.rejection) == ("", Rejection.NO_WORDS)


@pytest.mark.parametrize("parts", [{}, {1: NOTHING, 2: said("啊", 0.1, 0.9, 0.06, "zh")}])
def test_a_caption_outlasts_a_full_queue_and_parts_that_are_worse(parts):
    caption, rest = heard({3: said("All stop.", 0.3, 0.9)} | parts)
    assert (caption.text, rest.text, rest.start) == ("All stop.", "", 1.1)
    assert caption.confidence < 0.5


def test_a_word_that_both_parts_hold_is_not_written_twice():
    whole, word = said("Slowly.", 0.3, 0.9), said("Slowly.", 0.1, 0.9)
    (only,) = heard({3: whole, 1: word, 2: said("Slowly, slowly.", 0.1, 1.7)})
    assert (only.text, only.confidence) == ("Slowly.", 0.9)


def test_words_before_a_longer_scream_are_kept():
    call, scream = said("I am stuck.", 0.3, 0.9, 0.5), said("Ha.", 0.1, 1.7, 0.2)
    first, second = heard({3: call, 1: call, 2: scream}, cries=((1.1, 2.7),))
    assert (first.text, second.text, second.rejection) == ("I am stuck.", "", Rejection.CRY)


def test_parts_come_in_order_among_another_channels_utterances(pipeline, tmp_path):
    cry = scenes.cry("scream", 2, Shift.at(200), np.random.default_rng(11))
    diver = np.pad(np.concatenate([SENTENCE, cry * SENTENCE.std() / cry.std()]), (0, RATE))
    other = np.pad(sample("stop-300m"), (RATE, len(diver)))[: len(diver)]
    found = segments(pipeline.transcribe(save(tmp_path / "a.wav", diver, other), Condition()))
    assert [segment.channel for segment in found] == [1, 2, 1]


def test_a_translation_is_left_whole():
    (only,) = heard({3: said("No.", 0.3, 0.9)}, condition=Condition(task="translate"))
    assert only.confidence == 0.9


@pytest.mark.parametrize("language", ["zh", "en"])
def test_doubtful_words_give_way_only_to_another_language(language):
    clear, garbled = said("All stop.", 0.3, 0.9), said("Your horse every time.", 1.1, 2.7, 0.2)
    whole = Hypothesis("All stop. Your horse.", clear.words + garbled.words, 0.5, "en", 0.91, "m")
    parts = heard({3: whole, 1: clear, 2: said("全 部 停 止", 0.1, 1.7, 0.8, language)})
    assert [part.language for part in parts] == (["en", "zh"] if language == "zh" else ["en"])


@pytest.mark.parametrize("kind", effort.CRIES)
@pytest.mark.parametrize("before", [SENTENCE[:0], SENTENCE], ids=["alone", "after a sentence"])
def test_a_cry_is_shown_as_not_understood(pipeline, kind, before):
    cry = scenes.cry(kind, 2, Shift.at(200), np.random.default_rng(11))
    audio = np.pad(np.concatenate([before, cry * SENTENCE.std() / cry.std()]), RATE)
    audio += noise(len(audio) / RATE, 0.001)
    *words, last = segments(pipeline.transcribe(audio.tobytes(), Condition(), FLOATS))
    assert (last.text, last.rejection) == ("", Rejection.CRY)
    assert last.end - last.start == pytest.approx(2, abs=0.5)
    assert cer(DIVE.partition(".")[0], text_of(words)) < 10 if len(before) else not words


def test_a_murmur_just_after_a_loud_sentence_is_written(pipeline):
    audio = np.concatenate([SENTENCE, 0.02 * SENTENCE[RATE // 2 :]])
    text = text_of(pipeline.transcribe(audio.tobytes(), Condition(), FLOATS))
    assert cer(2 * (DIVE.partition(".")[0] + " "), text) < 15


def test_two_languages_with_no_pause_are_each_written_in_their_own(shared):
    with LocalRecogniser.load("base") as recogniser:
        run = Pipeline(recogniser).transcribe(shared / "cases" / "two-languages.flac", Condition())
        english, *mandarin = segments(run)
    assert cer("Come therefore and let us fling mud", english.text) < 25  # it breaks off in "mud"
    assert {part.language for part in mandarin} == {"zh"}
    assert mandarin[0].start - english.end < 0.7
