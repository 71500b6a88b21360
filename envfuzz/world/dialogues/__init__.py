"""Which of a peer's bytes reply to which request, worked out with no knowledge of the protocol."""
