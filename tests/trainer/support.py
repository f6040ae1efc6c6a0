"""A small labelled corpus, made from the bundled voice."""

from copy import replace
from pathlib import Path

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from transformers import WhisperForConditionalGeneration

from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation.streaming import simulator
from helivox.audio.samples import resample
from helivox.condition import Condition
from helivox.manifest import Row
from helivox.registry import Adapter
from helivox_trainer import loop
from helivox_trainer.data.corpora import Clip
from helivox_trainer.models.lora import with_lora
from helivox_trainer.models.whisper.learner import WhisperLearner
from helivox_trainer.models.whisper.network import TARGETS, load_network
from tests.support import MODEL, RATE, sample, save

# The last label is not what the stock model writes, so training has something to teach.
SENTENCES = [
    (0.2, 4.1, "I am leaving the bell and moving to the work site."),
    (4.1, 8.3, "The water is very cold, please send more hot water. Over."),
]


def make_corpus(folder, speakers=("anchor", "buoy"), takes=2):
    """Folders as `helivox corpus` takes them. A speaker is the voice at another tempo."""
    voice = sample("dive-air")
    for number, speaker in enumerate(speakers):
        for take in range(takes):
            for line, (start, end, text) in enumerate(SENTENCES):
                tempo = 1 + 0.06 * number + 0.01 * take
                air = resample(voice[round(start * RATE) : round(end * RATE)], RATE * tempo, RATE)
                helium = simulator(RATE, Shift.at(100, 21)).apply(air)
                for domain, audio in ("air", air), ("heliox", helium):
                    (place := folder / speaker / domain).mkdir(parents=True, exist_ok=True)
                    save(place / f"{take}-{line}.flac", audio)
                    (place / f"{take}-{line}.txt").write_text(text)
    return folder


def clips(speakers="ab", pairs=20, **fields):
    """Clips with no audio behind them."""
    rows = [
        Row(0, Path(), "go on", speaker, "en", "sentence", domain, str(pair), depth_m, o2_pct)
        for speaker in speakers
        for pair in range(pairs)
        for domain, depth_m, o2_pct in (("air", 0, None), ("heliox", 100, 21))
    ]
    return [
        Clip(replace(row, line=line, **fields), f"digest{line}", 2 + line % 4, 1)
        for line, row in enumerate(rows)
    ]


def peft_adapter(folder, size, **settings):
    """An adapter as PEFT itself saves it, with random weights of about `size`."""
    torch.manual_seed(0)
    config = LoraConfig(**{"r": 4, "target_modules": ["q_proj", "v_proj"]} | settings)
    model = get_peft_model(WhisperForConditionalGeneration.from_pretrained(MODEL), config)
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            weight.data.normal_(0, size)
    model.save_pretrained(folder)
    return model


def train(whisper, recipe, rate, steps, batch_for, folder, start=None):
    card = Adapter(MODEL, Condition(), "", windows=(3,))
    learner = WhisperLearner(recipe, card, whisper.tokenizer, start)
    return loop.train(learner, recipe, rate, 0, steps, batch_for, folder)


def whisper_with_lora(recipe):
    return with_lora(load_network(MODEL), recipe, TARGETS[recipe.modules]).train()


def same(first, second):
    return all(np.array_equal(first[name], second[name]) for name in first.keys() | second.keys())
