"""Audio in, segments out. Files, live channels, evaluation and training all run this."""

from helivox.pipeline.transcription import Pipeline

__all__ = ["Pipeline"]
