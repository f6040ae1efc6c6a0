import subprocess
from copy import replace

import pytest
import torch
from transformers import AutoTokenizer, WhisperForConditionalGeneration

from helivox.errors import BadInput
from helivox.recognition.languages import parse_language
from helivox.recognition.starters import starter_for
from helivox.recognition.whisper.converted import adapted_model, converted_model
from helivox.recognition.whisper.ctranslate2_engine import CTranslate2Engine
from helivox.recognition.whisper.family import prepare_model
from helivox.recognition.whisper.model import Whisper
from tests.support import MODEL, request


def test_a_model_is_converted_once_under_all_its_names(engine, monkeypatch):
    monkeypatch.delattr(subprocess, "run")
    assert converted_model("tiny") == converted_model("whisper-tiny") == converted_model(MODEL)


def test_a_checkpoint_folder_works_and_is_converted_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("HELIVOX_CACHE_DIR", str(tmp_path / "cache"))
    folder = tmp_path / "tuned"
    WhisperForConditionalGeneration.from_pretrained(MODEL).save_pretrained(folder)
    AutoTokenizer.from_pretrained(MODEL).save_pretrained(folder)
    assert "bell" in Whisper(CTranslate2Engine(str(folder))).recognise([request()])[0].text

    (folder / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(BadInput, match="it is a bert model, not Whisper"):
        converted_model(str(folder))


def test_a_merged_model_does_not_outlive_its_base_folder(tmp_path):
    model = WhisperForConditionalGeneration.from_pretrained(MODEL)
    model.save_pretrained(folder := tmp_path / "tuned")
    AutoTokenizer.from_pretrained(MODEL).save_pretrained(folder)
    lora = replace(starter_for(MODEL), base_model=str(folder), cache=tmp_path / "merged")
    before = (adapted_model(lora) / "model.bin").read_bytes()
    with torch.no_grad():
        model.model.encoder.conv1.weight *= -1
    model.save_pretrained(folder)
    is_same = (adapted_model(lora) / "model.bin").read_bytes() == before
    assert not is_same


def test_for_torch_a_model_that_is_fetched_is_not_loaded_just_to_prepare_it(engine, monkeypatch):
    monkeypatch.setattr("helivox.recognition.whisper.torch.engine.fetch", (fetched := []).append)
    for model in MODEL, "openai/whisper-unheard-of":
        prepare_model(model, "torch")
    assert fetched == ["openai/whisper-unheard-of"]


def test_a_mistyped_folder_is_not_looked_for_on_the_network():
    with pytest.raises(BadInput, match="neither a folder nor a name"):
        converted_model("./no/such/folder")


@pytest.mark.parametrize(
    ("tag", "code"),
    [("EN-gb", "en"), ("zh_CN", "zh"), ("cmn-Hans-HK", "zh"), ("zh-TW", "zh-Hant"), ("de", "de")],
)
def test_language_tags(tag, code):
    assert parse_language(tag) == parse_language(code) == code
