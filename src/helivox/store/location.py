"""Opening the store that a setting names."""

from pathlib import Path

from helivox.runtime.settings import S3
from helivox.store.paths import StorePath

type Store = StorePath | Path | str
"""A folder, or s3://BUCKET/PREFIX."""


def open_store(store: Store) -> StorePath:
    if isinstance(store, StorePath):
        return store
    if not str(store).startswith(S3):
        return StorePath(Path(store))
    from helivox.store.s3 import S3Path

    return S3Path.open(str(store))
