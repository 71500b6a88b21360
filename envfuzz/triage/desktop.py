"""Faults that come of what a display or a desktop service says."""

import re

from envfuzz.triage.buckets import Signature

DESKTOP = re.compile(r"unix://.*(\.X11-unix/|\.ICE-unix/|wayland-|dbus|/bus(_\d+)?$)")
"""Matches the names of their sources."""
MISFIT = "misfit"

_XLIB_CHECK = re.compile(r"Assertion `!(xcb_xlib_\w+)' failed")


def misfit_signature(message: str | None) -> Signature | None:
    """Xlib asserts that a reply fits its request. Which call was waiting for it is no matter."""
    match = _XLIB_CHECK.search(message or "")
    return Signature(MISFIT, (match[1],)) if match else None
