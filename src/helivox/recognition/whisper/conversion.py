"""The program behind `converted_model`: conversion.py NAME_OR_FOLDER OUTPUT [ADAPTER_FOLDER]."""

import sys
from pathlib import Path
from typing import Any

from helivox.errors import BadInput
from helivox.recognition.checkpoints import local_first
from helivox.recognition.lora import read_changes
from helivox.runtime.importing import import_for_good
from helivox.runtime.termination import reporting_failure


def check_is_whisper(source: str) -> None:
    from transformers import AutoConfig

    if (kind := AutoConfig.from_pretrained(source).model_type) != "whisper":
        raise ValueError(f"it is a {kind} model, not Whisper")


def convert(name: str, output: str, adapter: str | None = None) -> None:
    from ctranslate2.converters import TransformersConverter
    from transformers import AutoTokenizer

    check_is_whisper(name := local_first(name))
    converter = TransformersConverter(name)
    if adapter:
        load = converter.load_model
        converter.load_model = lambda *a, **k: merge(load(*a, **k), Path(adapter))
    converter.convert(output, quantization="int8")
    AutoTokenizer.from_pretrained(name).backend_tokenizer.save(f"{output}/tokenizer.json")


def merge(model: Any, adapter: Path) -> Any:
    for name, (down, up) in read_changes(adapter).items():
        weight = model.get_submodule(name).weight.data
        weight += (exact := weight.float()).new_tensor(up) @ exact.new_tensor(down)
        if not weight.isfinite().all():  # finite factors may still overflow
            raise ValueError(f"the adapter holds NaN or infinite weights in {name}")
    return model


if __name__ == "__main__":
    with reporting_failure():
        import_for_good("transformers:WhisperForConditionalGeneration")
        try:
            convert(*sys.argv[1:])
        except (OSError, ValueError) as error:  # by which transformers explains a bad checkpoint
            raise BadInput(str(error)) from error
