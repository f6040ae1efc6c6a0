"""Short recordings for the demo and the tests. The voice is synthetic and the heliox simulated.

scripts/make_samples.py makes them, and manifest.csv lists their words.
"""

from pathlib import Path

FOLDER = Path(__file__).parent
MANIFEST = FOLDER / "manifest.csv"
DIVE_200M = FOLDER / "dive-200m.opus"
