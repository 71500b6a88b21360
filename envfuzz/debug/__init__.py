"""Single replays: plain, stopped for inspection, or under gdb."""
