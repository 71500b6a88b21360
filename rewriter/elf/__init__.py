"""Private: reading and extending ELF files."""
