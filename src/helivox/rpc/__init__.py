"""gRPC on both sides: connections, servers, keys, limits and message conversion."""
