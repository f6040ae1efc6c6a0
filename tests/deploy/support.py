"""The chart, and the programs that only some machines have."""

import subprocess
from pathlib import Path

import yaml

from tests.programs import HELM

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy" / "helm" / "helivox"


def helm(*arguments, check=True):
    command = [HELM.find(), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert bool(done.returncode) != check, done.stderr
    return done.stdout if check else done.stderr


def values(folder, **given):
    (path := folder / "values.yaml").write_text(yaml.safe_dump(given))
    return "--values", path


def render(*arguments):
    """By kind, and by name with the release's left off."""
    documents = yaml.safe_load_all(helm("template", "helivox", CHART, *arguments))
    return {
        (one["kind"], one["metadata"]["name"].removeprefix("helivox-")): one
        for one in documents
        if one
    }
