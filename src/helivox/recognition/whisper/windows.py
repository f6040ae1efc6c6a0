"""Whisper's windows: how much audio its encoder takes at once."""

WINDOW = 30
"""In seconds: the only one that the stock model knows."""

POSITIONS_PER_SECOND = 50
"""Of the encoder's output."""

WINDOWS = 2, 3, 4, 5, 6, 7, 8, 10, 13, 17, 22, 30
"""The lengths in seconds that the recipes train on."""
