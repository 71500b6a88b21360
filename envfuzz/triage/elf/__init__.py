"""What an ELF file says about an address: how to unwind from it, its function and its line."""
