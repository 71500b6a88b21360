"""Which recorded calls the model may have to look up, and which the machine refused."""

import errno
import fcntl

from envfuzz.engine import layout
from envfuzz.engine.tables import Call
from envfuzz.world.events import Event
from envfuzz.world.transfers import READS

# Calls that the model answers with code, but for which it may look for a recorded answer.
_RECALLED = {"ioctl", "fcntl", "prctl", "getsockopt", "setsockopt", "statfs", "fstatfs"}
_RECALLED |= {"access", "faccessat", "faccessat2", "kill", "tgkill", "rt_sigqueueinfo"}
_RECALLED |= {"pidfd_open", "pidfd_send_signal"}
_RECALLED |= {
    f"{kind}{verb}xattr" for kind in ("", "l", "f") for verb in ("get", "set", "list", "remove")
}
_RECALLED |= {"semget", "semop", "semtimedop", "semctl", "shmat"}
_RECALLED |= {"setrlimit", "prlimit64", "getpgid", "getsid", "setpgid", "getgroups", "capget"}
_RECALLED |= {"getpriority", "sched_getscheduler", "sched_getparam", "ioprio_get", "membarrier"}
_RECALLED |= {
    "clock_getres",
    "getrusage",
    "times",
    "sysinfo",
    "mbind",
    "set_mempolicy",
    "get_mempolicy",
}
_KEPT_BY_MODEL = {fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD}
_KEPT_BY_MODEL |= {fcntl.F_GETFL, fcntl.F_SETFL, fcntl.F_SETLK, fcntl.F_SETLKW, fcntl.F_GETLK}

# Errors that may come of what the model does not have: security modules, mounts, disks, routes.
_FROM_OUTSIDE = {errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.EIO}
_FROM_OUTSIDE |= {errno.ENXIO, errno.ENODEV, errno.ETXTBSY, errno.EBUSY, errno.EXDEV, errno.ENOSYS}
_FROM_OUTSIDE |= {errno.EOPNOTSUPP, errno.EAFNOSUPPORT, errno.EPROTONOSUPPORT, errno.ENOPROTOOPT}
_FROM_OUTSIDE |= {errno.EADDRINUSE, errno.EADDRNOTAVAIL, errno.ENETUNREACH, errno.EHOSTUNREACH}
_FROM_OUTSIDE |= {errno.ENOMEM, errno.ENOBUFS, errno.ENFILE, errno.ENOTEMPTY, errno.ESTALE}
_ALSO = {"flock": errno.EAGAIN, "fcntl": errno.EAGAIN, "clone": errno.EAGAIN, "fork": errno.EAGAIN}
# An id that the user namespace does not map, and a flag that the kernel or file system lacks.
_ALSO |= {f"set{which}{whose}id": errno.EINVAL for which in ("", "re", "res") for whose in "ug"}
_ALSO |= dict.fromkeys(("chown", "fchown", "lchown", "fchownat", "memfd_create"), errno.EINVAL)
_NEVER_REFUSED = {
    *READS,
    "ioctl",
    "mmap",
    "mremap",
    "mprotect",
    "madvise",
    "munmap",
    "futex",
    "accept",
    "accept4",
}


def is_recalled(event: Event, call: Call) -> bool:
    if call.name == "fcntl" and event.integer(1) in _KEPT_BY_MODEL:
        return False
    return call.name in _RECALLED or call.treatment in (
        layout.TREATMENT_RECALL,
        layout.TREATMENT_SUCCEED,
    )


def is_refusal(event: Event, call: Call) -> bool:
    is_outside = -event.result in _FROM_OUTSIDE or -event.result == _ALSO.get(call.name)
    return (
        is_outside and call.treatment == layout.TREATMENT_MODEL and call.name not in _NEVER_REFUSED
    )
