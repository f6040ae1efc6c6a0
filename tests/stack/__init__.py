"""Tests that share one running stack. test_training.py changes it and stops it, so it is last."""
