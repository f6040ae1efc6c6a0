"""What a vessel keeps: its log and its audio."""
