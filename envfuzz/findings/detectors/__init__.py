"""Describing the errors that do not crash: one module for each detector."""
