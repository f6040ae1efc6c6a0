import subprocess
from pathlib import Path

from tests.programs import BUF

ROOT = Path(__file__).parents[2]


def test_buf_finds_nothing_to_lint():
    done = subprocess.run([BUF.find(), "lint", ROOT / "protos"], capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")


def test_the_committed_stubs_are_current(tmp_path):
    subprocess.run(
        ["make", "-s", "-o", "install", "protos", f"STUBS={tmp_path}"], cwd=ROOT, check=True
    )
    stubs = list(tmp_path.glob("helivox/v1/*"))
    assert len(stubs) == 4 * len(list(ROOT.glob("protos/helivox/v1/*.proto")))
    for stub in stubs:
        assert stub.read_text() == (ROOT / "src" / stub.relative_to(tmp_path)).read_text()
