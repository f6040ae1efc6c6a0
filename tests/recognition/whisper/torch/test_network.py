"""These need only torch, transformers, peft, NumPy and pytest, and download nothing."""

import copy
import logging
import threading
from concurrent.futures import wait
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from benchmarks.random_whisper import STARTER_MODULES, prompt_of, random_whisper, with_adapters
from helivox.errors import BadInput, HelivoxError
from helivox.recognition.whisper.torch import network as network_module
from helivox.recognition.whisper.torch import plans
from helivox.recognition.whisper.torch.network import Network
from helivox.recognition.whisper.torch.scheduler import Scheduler
from helivox.recognition.whisper.torch.slots import Slots
from helivox.runtime.capacity import Capacity

SIZE = 64, 2, 2, 2, 80, 1_908
EVERYTHING = r".*layers.*(_proj|fc\d)"
ADAPTERS = (4, STARTER_MODULES), (8, r".*\.(q|v)_proj"), (8, EVERYTHING)
ROOM = Capacity(rows=4, slots=3, rank=8)
BEAM = 3


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture(autouse=True)
def few_windows(monkeypatch):
    monkeypatch.setattr(network_module, "WINDOWS", (2, 3))
    monkeypatch.setattr(network_module, "_BATCH", 2)


def whisper_on(device):
    return random_whisper(SIZE, device, init_std=0.15)  # whose choices depend on the audio


@pytest.fixture(scope="module")
def peft(device):
    return with_adapters(whisper_on(device), ADAPTERS, spread=0.05)


class Bench:
    def __init__(self, device, changes, capacity=ROOM, capture=None):
        self.whisper = whisper_on(device)
        self.network = Network(self.whisper, BEAM, capacity, capture)
        self.scheduler, self.prompt = Scheduler(self.network), prompt_of(self.whisper)
        self.adapters = [None, *map(self.network.slots.prepare, changes)]

    def start(self, jobs):
        """Each job is a number, which picks its audio and prompt, an adapter and a budget."""
        encoded = self.together(
            lambda: [self.scheduler.encode(audio(n), self.adapters[a]) for n, a, _ in jobs]
        )
        states = [one.result() for one in encoded]
        return self.together(
            lambda: [
                self.scheduler.generate(own, [7] * (n % 5) + self.prompt, budget, BEAM)
                for own, (n, _, budget) in zip(states, jobs, strict=True)
            ]
        )

    def texts(self, jobs):
        return [answer.result()[0][0] for answer in self.start(jobs)]

    def together(self, submit):
        with self.scheduler._changed:
            return submit()


def audio(number, seconds=None):
    return (
        np.random.default_rng(number)
        .normal(size=(80, 100 * (seconds or 2 + number % 2)))
        .astype("f4")
    )


JOBS = [(number, number % 4, 4 + number % 3) for number in range(12)]
USUAL = [job for job in JOBS if job[1] != 3]


@pytest.fixture(scope="module")
def alone(device, peft):
    bench = Bench(device, peft[1])
    return {job: bench.texts([job])[0] for job in JOBS}


def assert_same(texts, jobs, alone, device):
    """In half precision, another batch's rounding may now and then tip a random model's choice."""
    differing = sum(text != alone[job] for text, job in zip(texts, jobs, strict=True))
    assert differing <= (len(jobs) // 4 if device == "cuda" else 0)


@pytest.mark.parametrize("seconds", [3, 30])
def test_a_mixed_batch_has_the_logits_of_transformers_with_peft(device, peft, seconds):
    bench, reference = Bench(device, peft[1], replace(ROOM, rows=16)), copy.deepcopy(peft[0])
    features = [audio(number, seconds) for number in range(4)]
    tokens = [[*bench.prompt, 10 + row, 20, 30 + row, 40, 50] for row in range(4)]
    logits = []
    bench.whisper.proj_out.register_forward_hook(lambda _, __, output: logits.append(output))
    encoded = bench.together(lambda: list(map(bench.scheduler.encode, features, bench.adapters)))
    states = [one.result() for one in encoded]
    followed = bench.together(lambda: list(map(bench.scheduler.follow, states, tokens)))
    assert [one.result()[1] for one in followed] == [4] * 4

    encoder = reference.get_base_model().model.encoder  # which takes just one length
    encoder.config.max_source_positions = length = 50 * seconds
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(
        encoder.embed_positions.weight[:length]
    )
    with torch.no_grad():
        expected, stock = (
            reference(
                input_features=torch.tensor(np.stack(features)).to(device, bench.whisper.dtype),
                decoder_input_ids=torch.tensor(tokens, device=device),
                adapter_names=names,
            ).logits
            for names in (["__base__", "0", "1", "2"], ["__base__"] * 4)
        )
    rounding = 0.1 if device == "cuda" else 1e-3
    torch.testing.assert_close(torch.cat(logits, 1), expected, atol=rounding, rtol=0)
    assert ((expected - stock)[1:].abs().amax((1, 2)) > 0.3).all()


def test_a_rows_text_does_not_depend_on_its_batch_mates(device, peft, alone):
    answers = Bench(device, peft[1]).start(JOBS)
    assert_same([answer.result()[0][0] for answer in answers], JOBS, alone, device)
    assert max(answer.result()[1] for answer in answers) == ROOM.rows
    assert len(set(map(tuple, alone.values()))) > len(JOBS) // 2


def test_finished_rows_make_room_while_a_long_one_goes_on(device, peft):
    bench, order = Bench(device, peft[1], replace(ROOM, rows=2)), []
    bench.network.vocabulary._banned[:, bench.network.vocabulary.end] = -torch.inf
    states = bench.scheduler.encode(audio(0), None).result()
    with bench.scheduler._changed:
        answers = [bench.scheduler.generate(states, bench.prompt, n, 1) for n in (60, 3, 4, 5)]
        for answer in answers:
            answer.add_done_callback(lambda done: order.append(len(done.result()[0][0])))
    assert len(answers[0].result()[0][0]) == 60
    assert order[:3] == [3, 4, 5]


def test_urgent_work_takes_the_next_free_row(device, peft):
    bench, order = Bench(device, peft[1], replace(ROOM, rows=1)), []
    encoded = [bench.scheduler.encode(audio(0), None, priority).result() for priority in (3, 3, 0)]
    with bench.scheduler._changed:
        answers = [bench.scheduler.generate(one, bench.prompt, 3, 1) for one in encoded]
        for answer in answers:
            answer.add_done_callback(lambda done: order.append(answers.index(done)))
    wait(answers)
    assert order[:2] == [2, 0]


def test_more_adapters_than_slots_take_turns(device, peft, alone):
    assert_same(Bench(device, peft[1], replace(ROOM, slots=1)).texts(JOBS), JOBS, alone, device)


def traced(call):
    """As a CUDA graph does, this keeps the kernels and their addresses, and forgets the Python."""
    return make_fx(call)()


def test_graphs_give_the_same_texts_and_a_new_adapter_needs_no_new_one(device, peft, alone):
    replays = []

    def counted(call):
        replay = capture(call)
        return lambda: (replays.append(1), replay())[1]

    capture = network_module.cuda_graphs() if device == "cuda" else traced
    bench = Bench(device, peft[1], replace(ROOM, slots=1), counted)
    graphs, checks = len(bench.network.graphs), len(replays)
    assert graphs == checks > 10
    plain = []
    bench.whisper.proj_out.register_forward_hook(lambda *_: plain.append(1))
    assert_same(bench.texts(USUAL), USUAL, alone, device)
    assert (len(bench.network.graphs), plain) == (graphs, [])
    assert_same(bench.texts(JOBS), JOBS, alone, device)  # one changes modules that no graph has


@pytest.mark.parametrize("faulty", range(3), ids=["first", "filling", "stepping"])
def test_a_graph_that_differs_is_found_and_the_plain_passes_take_over(
    device, peft, alone, faulty, caplog
):
    calls = []

    def capture(call):
        calls.append(outputs := call())
        is_faulty = len(calls) == (1, 3, 6)[faulty]
        return (lambda: outputs) if is_faulty else call

    with caplog.at_level(logging.WARNING):
        bench = Bench(device, peft[1], capture=capture)
    assert (len(bench.network.graphs), "graphs are not used" in caplog.text) == (0, True)
    assert_same(bench.texts(JOBS), JOBS, alone, device)


def test_a_graph_that_ignores_the_adapters_is_found(device, monkeypatch):
    def capture(call):
        def replay():
            with monkeypatch.context() as patch:
                if is_step:
                    patch.setattr(
                        Slots, "choose", lambda own, slots, _: choose(own, 0 * slots, False)
                    )
                return call()

        is_step = len(call()) == 2
        return replay

    choose = Slots.choose
    assert len(Bench(device, [], capture=capture).network.graphs) == 0


def test_running_out_of_memory_splits_the_batch_and_fails_nothing(device, peft, alone):
    bench, refusals = Bench(device, peft[1]), []

    def only_one(module, inputs):
        if len(inputs[0]) > 1 or module not in refusals:  # and even that, not at the first try
            refusals.append(module)
            raise torch.OutOfMemoryError

    for layers in bench.whisper.model.encoder.layers, bench.whisper.model.decoder.layers:
        layers[1].fc1.register_forward_pre_hook(only_one)
    bench.whisper.model.decoder.layers[1].encoder_attn.k_proj.register_forward_pre_hook(only_one)
    assert_same(bench.texts(JOBS), JOBS, alone, device)
    assert len(set(refusals)) == 3


def test_an_adapter_that_overflows_fails_alone_and_spoils_no_row(device, peft, alone):
    huge = 6e4 if device == "cuda" else 1e30
    name = "model.decoder.layers.0.self_attn.v_proj"
    bench = Bench(
        device, [*peft[1], {name: (torch.full((8, 64), huge), torch.full((64, 8), huge))}]
    )
    bad, *others = bench.start([(1, 4, 5), *JOBS])
    assert isinstance(bad.exception(), HelivoxError)
    assert_same([other.result()[0][0] for other in others], JOBS, alone, device)


def test_an_adapter_is_prepared_while_the_network_is_busy(device, peft):
    bench, entered, leave = Bench(device, []), threading.Event(), threading.Event()
    bench.whisper.model.encoder.conv1.register_forward_pre_hook(
        lambda *_: entered.set() or (leave.wait() and None)
    )
    busy = bench.scheduler.encode(audio(0), None)
    entered.wait()
    adapter = bench.network.slots.prepare(peft[1][0])
    leave.set()
    assert not torch.equal(
        bench.scheduler.encode(audio(0), adapter).result().states, busy.result().states
    )


@pytest.mark.parametrize(
    ("name", "down", "up", "cause"),
    [
        ("proj_out", (4, 64), (1908, 4), "no linear module of a layer"),
        ("model.encoder.layers.0.fc1", (4, 64), (64, 4), "does not fit"),
        ("model.encoder.layers.0.fc1", (9, 64), (256, 9), "rank is 9"),
    ],
)
def test_an_adapter_that_no_slot_can_hold_says_why(name, down, up, cause):
    with pytest.raises(BadInput, match=cause):
        Bench("cpu", [{name: (torch.ones(down), torch.ones(up))}])


def run(plan, table):
    """`table` gives each text's continuations, as probabilities. Token 0 ends a text."""
    step, texts = next(plan), []
    try:
        while True:
            texts += step.tokens
            own = [tuple(np.array(texts)[sees][1:]) for sees in step.sees]
            offers = [
                (step.scores[parent] + np.log(chance), parent, token)
                for parent, text in enumerate(own)
                for token, chance in table.get(text, {0: 1}).items()
            ]
            step = plan.send(plans.Reply(iter(sorted(offers)[::-1]), np.zeros(3), None, None, None))
    except StopIteration as end:
        return end.value[0]


@pytest.mark.parametrize(("beam", "text"), [(1, [1, 3]), (2, [2, 5])])
def test_a_beam_finds_what_greedy_search_misses(beam, text):
    table = {(): {1: 0.6, 2: 0.4}, (1,): {3: 0.4, 4: 0.35, 6: 0.25}, (2,): {5: 0.95, 3: 0.05}}
    assert run(plans.search([9], 10, beam, 2, start=9, end=0), table) == text
