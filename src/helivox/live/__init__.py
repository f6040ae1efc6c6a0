"""What the live service and its clients both speak of: channels, the log and alerts."""
