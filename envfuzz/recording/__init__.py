"""Recordings: the event log, and the capture file that holds it."""
