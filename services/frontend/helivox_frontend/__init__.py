"""The front end: the speech API, and the live channels with their records."""
