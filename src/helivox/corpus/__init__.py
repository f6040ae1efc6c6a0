"""Corpora from folders of recordings, from long recordings and from the log."""
