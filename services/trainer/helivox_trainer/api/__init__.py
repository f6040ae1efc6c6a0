"""The training API and its server."""
