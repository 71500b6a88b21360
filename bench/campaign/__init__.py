"""A long campaign on each of many Debian programs."""
