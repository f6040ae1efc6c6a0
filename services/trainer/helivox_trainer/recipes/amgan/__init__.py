"""The recipes `amgan` and `amgan-paper`."""
