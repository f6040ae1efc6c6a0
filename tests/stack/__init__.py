"""Tests that share one running stack. Each leaves it as it was, and the last one stops it."""
