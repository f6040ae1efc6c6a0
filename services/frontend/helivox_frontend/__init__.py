"""The front end: takes audio over gRPC, corrects and cuts it, and queues the utterances."""
