"""The program behind `converted_model`: conversion.py NAME_OR_FOLDER OUTPUT [ADAPTER_FOLDER]."""

import sys
from pathlib import Path
from typing import Any

from helivox.recognition.lora import WEIGHTS, LoraConfig
from helivox.recognition.pretrained import local_first


def convert(name: str, output: str, adapter: str | None = None) -> None:
    from ctranslate2.converters import TransformersConverter
    from transformers import AutoConfig, AutoTokenizer

    name = local_first(name)
    if (kind := AutoConfig.from_pretrained(name).model_type) != "whisper":
        raise ValueError(f"it is a {kind} model, not Whisper")
    converter = TransformersConverter(name)
    if adapter:
        load = converter.load_model
        converter.load_model = lambda *a, **k: merge(load(*a, **k).float(), Path(adapter))
    converter.convert(output, quantization="int8")
    AutoTokenizer.from_pretrained(name).backend_tokenizer.save(f"{output}/tokenizer.json")


def merge(model: Any, adapter: Path) -> Any:
    """W + scale·BA. PEFT would skip weights that do not fit, and obey more of the config."""
    from safetensors.torch import load_file

    scale, weights = LoraConfig.read(adapter).scale, load_file(adapter / WEIGHTS)
    for key in [key for key in weights if key.endswith(".lora_A.weight")]:
        down, up = weights.pop(key), weights.pop(key.replace("lora_A", "lora_B"))
        name = key.removeprefix("base_model.model.").replace(".lora_A", "")
        change = scale * up.float() @ down.float()
        if not change.isfinite().all():
            raise ValueError(f"the adapter holds NaN or infinite weights in {name}")
        model.get_parameter(name).data += change
    if weights:
        raise ValueError(f"the adapter holds more than LoRA weights, such as {min(weights)}")
    return model


if __name__ == "__main__":
    try:
        convert(*sys.argv[1:])
    except Exception as error:
        sys.exit(str(error).strip().partition("\n")[0])
