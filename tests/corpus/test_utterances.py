from datetime import UTC, datetime

import pytest

from helivox.corpus.utterances import logged_rows
from helivox.live.entries import Entry, Kind


def caption(text, language, original=None):
    now = datetime.now(UTC)
    return Entry(Kind.CAPTION, now, 0, text, "A", language=language, original=original, shift=2.7)


@pytest.mark.parametrize(
    ("heard", "correction", "usual", "language"),
    [
        ("zh", "Mayday, mayday.", "zh", "en"),
        ("en", "没气了", "en", "zh"),
        ("en", "打开 valve 3", "en", "zh"),
        ("cy", "All stop.", "en", "en"),
        ("en", "Alt stopp.", "no", "no"),
        ("zh-Hant", "沒氣了", "zh-Hant", "zh-Hant"),
        ("zh", "14", "zh", "zh"),
    ],
)
def test_a_correction_is_trained_on_in_the_language_that_it_is_written_in(
    tmp_path, heard, correction, usual, language
):
    entries = [caption(correction, heard, "wrong"), *[caption("as heard", usual)] * 3]
    corrected, *others = logged_rows(entries, lambda _: b"", tmp_path)
    assert (corrected.text, corrected.language) == (correction, language)
    assert {row.language for row in others} == {usual}
