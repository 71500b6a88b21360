"""Running a program for real and recording it."""
