"""Record, replay and fuzz x86-64 Linux programs.

The public API is `envfuzz.api`. Every other module is private.
"""

__version__ = "0.2.0"
