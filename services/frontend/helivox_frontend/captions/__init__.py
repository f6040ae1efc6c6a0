"""From a live channel's audio to the captions in the log."""
