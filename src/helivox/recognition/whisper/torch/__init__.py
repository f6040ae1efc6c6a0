"""Whisper in PyTorch: one base model, with each row of a batch under its own adapter.

This package may use only torch, transformers and NumPy, so that it can be tested and timed on a
machine that has no more.
"""
