"""Jobs and their tasks: the state in the store, the queue and the workers."""
