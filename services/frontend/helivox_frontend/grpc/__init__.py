"""The speech API and the live API."""
