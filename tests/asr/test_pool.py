"""The pool's size, with real Ray Serve and the torch engine."""

import itertools
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from helivox.client import Client
from helivox.condition import Condition
from helivox.training_client import TrainingClient
from helivox_asr.scaling import Demand
from helivox_cli.stack import PORTS
from tests.programs import wait_until
from tests.support import Up, free_port, helivox, sample_path, text_of


def test_a_burst_adds_no_replica_and_a_lull_takes_none_away():
    demand = Demand(least=1, most=3, each=24, shrink_after=60)
    backlogs = [0] * 5 + [500] + [0] * 5 + [30] * 5 + [0] * 30 + [500] * 5 + ([0] * 9 + [500]) * 7
    sizes = [demand.update(now, backlog, None) for now, backlog in enumerate(backlogs)]
    changes = [(now, size) for now, size in enumerate(sizes) if now and size != sizes[now - 1]]
    assert changes == [(13, 2), (48, 3), (111, 1)]
    assert [demand.update(200, 500, by_hand) for by_hand in (2, 9)] == [2, 3]


def test_the_pool_grows_and_shrinks_under_load_and_loses_nothing(tmp_path):
    settings = {"engine": "torch", "rows": 4, "max_replicas": 2, "shrink_after_s": 2, "threads": 1}
    callers, done = [40], threading.Event()
    with (
        Up(tmp_path, **settings) as up,
        Client(up.address) as client,
        TrainingClient(up.trainer) as trainer,
        ThreadPoolExecutor(40) as threads,
    ):

        def call(number):
            texts, condition = [], Condition(shift=2.8, language="en")
            while number < callers[0] and not done.is_set():
                texts.append(text_of(client.transcribe(sample_path("stop-300m"), condition)))
            return texts

        def replicas():
            return len(up.find_all("ServeReplica:asr:Recogniser"))

        def reach(count):
            wait_until(lambda: (trainer.pool().replicas, replicas()) == (count, count))

        reach(1)
        calls = [threads.submit(call, number) for number in range(40)]
        try:
            reach(2)
            callers[0] = 12
            reach(1)
        finally:
            done.set()
        texts = list(itertools.chain.from_iterable(one.result() for one in calls))
        assert (len(texts) > 40, {text[:4] for text in texts}) == (True, {"Stop"})
        url = f"http://127.0.0.1:{up.ports['asr_metrics_port']}/metrics"
        answered = f'helivox_asr_utterances_total{{outcome="answered"}} {len(texts)}.0'.encode()
        wait_until(lambda: answered in urllib.request.urlopen(url).read())  # counted once sent
        assert b'_total{outcome="retried"} 0.0' in urllib.request.urlopen(url).read()

        assert "1 to 2" in helivox("pool", "--scale", 3, **up.ports).stderr
        assert "by hand" in helivox("pool", "--scale", 2, **up.ports).stdout
        reach(2)
        trainer.scale_pool(None)
        reach(1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"min_replicas": 3, "max_replicas": 2}, "less than"),
        ({"engine": "fast"}, "HELIVOX_ENGINE"),
        ({"max_replicas": 10_000}, "room for"),
    ],
)
def test_a_pool_that_cannot_be_says_so(settings, cause):
    ports = {name: free_port() for name in PORTS}
    done = helivox("serve", "asr", redis_url=f"redis://127.0.0.1:{free_port()}", **ports | settings)
    assert (done.returncode, cause in done.stderr.splitlines()[-1]) == (1, True)
