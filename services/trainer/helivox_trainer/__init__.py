"""The trainer: its API, the job queue and workers, the recipes and their reports."""
