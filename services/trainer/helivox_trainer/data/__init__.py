"""Corpora, their splits, and the audio of the training examples."""
