"""Turning a patch into real files, and a script that runs the original program on them."""
