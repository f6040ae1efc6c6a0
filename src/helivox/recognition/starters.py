"""The shipped adapters, which serve every depth until a vessel has trained its own."""

import json

from helivox.recognition.lora import CARD, Lora
from helivox.runtime.cache import cache_dir
from helivox.weights import FOLDER

STARTER = "starter"
"""Asks for the model's shipped adapter or, if it has none, for the stock model."""

CORRECTION = "envelope/1"
"""The correction that they were trained on."""

_CARDS = [(path.parent, json.loads(path.read_bytes())) for path in FOLDER.glob(f"*/{CARD}")]


def starter_for(model: str | None) -> Lora | None:
    """`model` is spelt as `model_name` does."""
    for folder, card in _CARDS:
        if card["base_model"] == model:
            trained_on = tuple(card["windows"]), cache_dir("starters"), tuple(card["languages"])
            return Lora(card["version"], card["base_model"], folder, *trained_on)
    return None


def starter_named(version: str) -> Lora | None:
    return next((starter_for(c["base_model"]) for _, c in _CARDS if c["version"] == version), None)


def is_starter(version: str | None) -> bool:
    return version == STARTER or any(version == card["version"] for _, card in _CARDS)
