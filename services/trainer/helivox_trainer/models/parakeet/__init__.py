"""Training the Parakeet family."""
