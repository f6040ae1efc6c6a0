"""The Parakeet TDT family: a FastConformer encoder under a token-and-duration transducer."""
