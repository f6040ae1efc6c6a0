"""Whisper: checkpoints, engines, prompts and guards."""
