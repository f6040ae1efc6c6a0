"""Text files that people exchange: tables and transcripts."""
