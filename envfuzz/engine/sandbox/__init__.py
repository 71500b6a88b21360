"""Running a program for real, where it can change nothing.

Each export gets a copy of this folder, so it uses only the standard library of Python 3.9.
"""
