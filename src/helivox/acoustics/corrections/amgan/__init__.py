"""AMGAN's generators, run in NumPy: the paper's, and a causal one after the physical correction."""
