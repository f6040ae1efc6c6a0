"""For Helivox's own programs, which import torch and transformers anew for each small job."""

import gc
import pkgutil
from typing import Any


def import_for_good(name: str) -> Any:
    """`module` or `module:name`. The collector would spend a third of the time on what it makes."""
    gc.disable()
    try:
        return pkgutil.resolve_name(name)
    finally:
        gc.freeze()
        gc.enable()
