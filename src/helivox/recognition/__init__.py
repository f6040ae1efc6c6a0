"""Recognisers: requests and hypotheses, batching, adapters and the model families."""
