"""Why some changes cannot be made in a native run."""

from envfuzz.engine import layout
from envfuzz.findings.export.files import is_kernels
from envfuzz.world.nodes import Node

_BY_SCHEME = {
    "fault": "it makes a system call fail, which only a replay can do on cue",
    "ioctl": "it changes what a device answers",
    "netlink": "it changes what the kernel answers",
    "pipe": "it changes what a child process sends through a pipe",
    "memfd": "it changes memory that another process shares",
    "event": "it changes an event that the kernel makes",
}


def reason(node: Node) -> str:
    scheme = node.name.partition("://")[0]
    if node.kind == layout.NODE_RANDOM:
        return "it changes random bytes"
    if is_kernels(node.name):
        return "it changes what the kernel or a device says"
    if node.kind == layout.NODE_SOCKET:
        return "it changes a connection between two processes of the program"
    return _BY_SCHEME.get(scheme, "it changes a file that a child process makes during the run")
