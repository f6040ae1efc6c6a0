"""The program behind `converted_model`: conversion.py NAME_OR_FOLDER OUTPUT."""

import sys


def convert(name: str, output: str) -> None:
    from ctranslate2.converters import TransformersConverter
    from transformers import AutoConfig, AutoTokenizer

    if (kind := AutoConfig.from_pretrained(name).model_type) != "whisper":
        raise ValueError(f"it is a {kind} model, not Whisper")
    TransformersConverter(name).convert(output, quantization="int8")
    AutoTokenizer.from_pretrained(name).backend_tokenizer.save(f"{output}/tokenizer.json")


if __name__ == "__main__":
    try:
        convert(*sys.argv[1:])
    except Exception as error:
        sys.exit(str(error).strip().partition("\n")[0])
