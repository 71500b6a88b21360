"""Private: decoding, assembling and relocating x86-64 instructions."""
