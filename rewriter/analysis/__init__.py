"""Private: which bytes are code, where control can land, and what is live there."""
