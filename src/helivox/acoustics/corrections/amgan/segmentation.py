"""The paper's adaptive segmentation (its section 3.1), by each frame's RMS."""

import numpy as np
from scipy import ndimage

from helivox.audio.samples import Samples, Seconds, to_samples

SHORTEST: Seconds = 1.0
LONGEST: Seconds = 5.0
"""The paper's clips. It gives no values for the rest."""

_FRAME: Seconds = 0.02
_LEAST_PAUSE: Seconds = 0.2
_KEPT_PAUSE: Seconds = 0.4
_SILENT_DB, _OVER_NOISE = 35, 2


def cuts(samples: Samples, rate: int) -> list[int]:
    """The quietest frame of each pause that follows enough sound (equation 3), in samples.

    With no such pause for LONGEST, it is the quietest frame there is.
    """
    levels, hop = _rms(samples, rate), to_samples(_FRAME, rate)
    least, most = round(SHORTEST / _FRAME), round(LONGEST / _FRAME)
    lows = [p.start + int(levels[p].argmin()) for p in _pauses(levels, _LEAST_PAUSE)]
    found, last = list[int](), 0
    while True:
        end = min(last + most, len(levels) - least)
        pause = next((low for low in lows if last + least <= low <= end), None)
        if pause is None and len(levels) - last <= most:
            return found
        last = pause or last + least + int(levels[last + least : end].argmin())
        found.append(last * hop)


def without_long_pauses(samples: Samples, rate: int) -> Samples:
    """So that two readings of a text differ less in their timing."""
    keep, hop = np.ones(len(samples), bool), to_samples(_FRAME, rate)
    half = round(_KEPT_PAUSE / _FRAME / 2)
    for pause in _pauses(_rms(samples, rate), _KEPT_PAUSE):
        keep[(pause.start + half) * hop : (pause.stop - half) * hop] = False
    return samples[keep]


def _rms(samples: Samples, rate: int) -> Samples:
    """Equation 2."""
    hop = to_samples(_FRAME, rate)
    frames = np.pad(samples, (0, hop - len(samples) % hop), "wrap").reshape(-1, hop)
    return np.asarray(np.sqrt(np.mean(frames**2, axis=1)))


def _pauses(levels: Samples, least: Seconds) -> list[slice]:
    loudest = levels.max()
    noise = min(_OVER_NOISE * np.percentile(levels, 5), loudest / 4)
    silent = levels <= max(loudest * 10 ** (-_SILENT_DB / 20), noise)
    runs = (run for (run,) in ndimage.find_objects(ndimage.label(silent)[0]))
    return [run for run in runs if (run.stop - run.start) * _FRAME >= least]
