"""The Whisper family: features, windows, prompts, decoding, guards and engines."""
