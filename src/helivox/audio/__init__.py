"""Reading, writing and segmenting audio."""
