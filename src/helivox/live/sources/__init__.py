"""Live audio: its sources, and its place in time."""
