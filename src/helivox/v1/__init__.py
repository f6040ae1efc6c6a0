"""The gRPC stubs, which `make protos` generates."""
