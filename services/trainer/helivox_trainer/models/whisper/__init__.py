"""Whisper in training: its examples, LoRA network and augmentation."""
