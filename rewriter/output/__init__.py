"""Private: the two forms of a finished rewrite, a standalone file and an overlay."""
