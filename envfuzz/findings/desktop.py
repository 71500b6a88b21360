"""Faults caused by replies of the display or of a desktop service."""

import re

from envfuzz.findings.buckets import Signature

DESKTOP = re.compile(r"unix://.*(\.X11-unix/|\.ICE-unix/|wayland-|dbus|/bus(_\d+)?$)")
"""Matches the names of their sources."""
MISFIT = "misfit"

_XLIB_CHECK = re.compile(r"Assertion `!(xcb_xlib_\w+)' failed")


def misfit_signature(message: str | None) -> Signature | None:
    """Xlib asserts that a reply fits its request. All such aborts are one fault."""
    match = _XLIB_CHECK.search(message or "")
    return Signature(MISFIT, (match[1],)) if match else None
