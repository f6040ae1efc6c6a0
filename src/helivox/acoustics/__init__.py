"""What helium does to a voice, and how to undo it."""
