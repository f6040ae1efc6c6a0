"""The recipes. Each has a line in `table`, and a class that does one task of a job."""
