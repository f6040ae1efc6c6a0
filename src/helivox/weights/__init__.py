"""The trained weights that ship with Helivox. docs/model-card.md says how they were made."""

from pathlib import Path

FOLDER = Path(__file__).parent
VAD = FOLDER / "vad.onnx"
