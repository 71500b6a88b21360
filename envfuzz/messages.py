"""Messages for the user. They go through `logging`, so a Python caller can route them."""

import logging

log = logging.getLogger("envfuzz")


def printable(text: str) -> str:
    """Escapes what a terminal would act on, since paths and arguments are the subject's."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
