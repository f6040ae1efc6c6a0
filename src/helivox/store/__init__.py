"""Durable files, and the store that the services share."""
