"""`python -m envfuzz` is `env-fuzz`."""

from envfuzz.cli import main

main()
