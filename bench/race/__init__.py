"""The race against AFL++ at its best: `python -m bench.race`."""
