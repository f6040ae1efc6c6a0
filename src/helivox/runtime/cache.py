"""Where Helivox keeps what it can fetch again: converted models and programs."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_dir(section: str) -> Path:
    folder = Path(os.environ.get("HELIVOX_CACHE_DIR") or user_cache_path("helivox"), section)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
