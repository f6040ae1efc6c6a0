"""The Redis queue between the front ends and the recognition pool."""
