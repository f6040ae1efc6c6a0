"""Simulated heliox speech from air speech: for demonstrations, tests and training."""
