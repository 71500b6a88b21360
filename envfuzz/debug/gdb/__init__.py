"""A replay as a target of gdb's remote protocol, which needs no ptrace."""
