"""The corrections by name, as `--front-end` gives them."""

from collections.abc import Callable
from pathlib import Path

from helivox.acoustics.corrections.amgan.correction import Amgan
from helivox.acoustics.corrections.amgan.weights import AMGAN
from helivox.acoustics.corrections.base import Correction
from helivox.acoustics.corrections.envelope import Envelope, Untouched
from helivox.acoustics.corrections.physspeed import (
    PAPER_SPEED,
    Resampling,
    Schedule,
    fixed_speed,
)
from helivox.acoustics.gas import Shift

# Each is made from the shift, and from the speed, schedule and generator that were given, if any.
type _Make = Callable[[Shift | None, float | None, Schedule | None, Path | None], Correction]
CORRECTIONS: dict[str, _Make] = {
    "envelope": lambda shift, *_: Envelope(shift),
    "physspeed": lambda shift, speed, *_: Resampling(
        shift, fixed_speed(PAPER_SPEED if speed is None else speed)
    ),
    "soft-das": lambda shift, _, schedule, __: Resampling(shift, schedule or Schedule()),
    AMGAN: lambda shift, _, __, generator: Amgan(shift, generator),
    "none": lambda *_: Untouched(Shift()),
}
