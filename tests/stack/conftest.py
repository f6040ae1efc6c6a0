import pytest

from tests.support import Up


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    """Real Redis, Ray Serve and whisper-tiny, as `helivox up` starts them."""
    with Up(tmp_path_factory.mktemp("stack"), max_upload_mb=2) as up:
        yield up
