"""The benchmarks are too slow to run here, but a change of library or name must not break them."""

import importlib
import json
import pkgutil
import subprocess
import sys

import pytest

import benchmarks
from benchmarks.recipes import run_fold
from helivox.recognition.whisper.converted import converted_model
from helivox_trainer.jobs.results import TaskResult
from helivox_trainer.jobs.store import Jobs
from tests.support import MODEL, sample_path


def test_every_benchmark_loads():
    names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    assert "speed" in names
    for name in names:
        assert importlib.import_module(f"benchmarks.{name}").__doc__, name


def test_the_recipes_benchmark_carries_on_from_a_finished_fold(tmp_path):
    task, result = Jobs(tmp_path).task("job", "fold-1"), TaskResult("anchor", {"train": 4})
    task.result.save(result)
    assert run_fold(tmp_path, False, task) == result


@pytest.mark.parametrize("way", ["plain", "batched"])
def test_the_papers_path_transcribes_a_file(way):
    script = sys.executable, "-m", "benchmarks.paper_path", converted_model(MODEL)
    printed = subprocess.check_output([*script, "en", way, f"{sample_path('dive-air')}=1"])
    (text,), _ = json.loads(printed)
    assert "hot water" in text
