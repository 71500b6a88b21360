"""Private: diverting control into trampolines, and writing those."""
