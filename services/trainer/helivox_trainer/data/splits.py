"""Which clips are trained on, which choose the settings, and which are only scored."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from helivox_trainer.data.corpora import Clip

FEWEST_GROUPS = 3
"""Of heliox speech: one each for train, dev and test."""
_TENTH = 0.1


@dataclass(frozen=True)
class Split:
    train: list[Clip]
    dev: list[Clip]
    test: list[Clip]


def speakers(clips: Sequence[Clip]) -> list[str]:
    """Those who can be left out in turn."""
    return sorted({c.row.speaker for c in clips if c.row.speaker and c.is_heliox and c.row.text})


def split(clips: Sequence[Clip], speaker: str | None) -> Split:
    """Test on `speaker`, or on a tenth of the clips. The rest is 9:1 train and dev."""
    if speaker is None:
        rest, test = _set_aside(clips)
    else:
        test = [clip for clip in clips if clip.row.speaker == speaker]
        tested = {clip.digest for clip in test}
        rest = [clip for clip in clips if clip.digest not in tested]
    return Split(*_set_aside(rest), test)


def spoken_groups(clips: Sequence[Clip]) -> int:
    return sum(map(_is_heliox_speech, _groups(clips)))


def _set_aside(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Nine tenths and one. Content decides, so most clips keep their side as a corpus grows."""
    groups = sorted(_groups(clips), key=_rank)
    spoken = [group for group in groups if _is_heliox_speech(group)]
    others = [group for group in groups if not _is_heliox_speech(group)]
    chosen = spoken[: max(round(_TENTH * len(spoken)), 1)] + others[: round(_TENTH * len(others))]
    aside = [clip for group in chosen for clip in group]
    lines = {clip.row.line for clip in aside}
    return [clip for clip in clips if clip.row.line not in lines], aside


def _groups(clips: Sequence[Clip]) -> list[list[Clip]]:
    """A pair stays together, and so do the copies of a recording."""
    groups: dict[object, list[Clip]] = defaultdict(list)
    key_of: dict[str, object] = {}
    for clip in sorted(clips, key=lambda clip: clip.row.pair is None):
        own = (clip.row.speaker, clip.row.pair) if clip.row.pair else clip.digest
        groups[key_of.setdefault(clip.digest, own)].append(clip)
    return list(groups.values())


def _is_heliox_speech(group: list[Clip]) -> bool:
    return any(clip.is_heliox and clip.row.text for clip in group)


def _rank(group: list[Clip]) -> bytes:
    return hashlib.sha256(min(clip.digest for clip in group).encode()).digest()
