"""What is trained: an adapter of each model family, and AMGAN's networks."""
