"""Running findings natively, for the real kernel's verdict."""
