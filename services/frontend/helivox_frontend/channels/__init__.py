"""The live channels: their settings, their inputs, and their audio on its way."""
