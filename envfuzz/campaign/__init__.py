"""Fuzzing a recording: what to mutate, supervising the runtime, confirming and counting."""
