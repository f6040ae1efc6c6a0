"""The live channels at work."""
