"""Alerts about what was said, alarms about Helivox's health, and the webhook."""
