"""Recording programs that need a terminal or an X server."""

import contextlib
import fcntl
import functools
import os
import pty
import select
import struct
import subprocess
import termios
from types import SimpleNamespace

from driver import ENV_FUZZ, require
from real.services import wait_until


def record_in_terminal(command, steps):
    """Each step is text to wait for, then keys to type. All output counts as stdout."""
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    modes = termios.tcgetattr(slave)
    modes[1] &= ~termios.OPOST
    modes[3] &= ~termios.ECHO
    termios.tcsetattr(slave, termios.TCSANOW, modes)
    arguments = ["setsid", "--ctty", "--wait", ENV_FUZZ, "record", "--", *command]
    environment = os.environ | {"TERM": "xterm", "HOME": os.getcwd()}
    process = subprocess.Popen(arguments, stdin=slave, stdout=slave, env=environment)
    os.close(slave)
    shown = bytearray()

    def shows(text, start):
        if select.select([master], [], [], 0)[0]:
            shown.extend(os.read(master, 65536))
        return text in shown[start:]

    try:
        for text, keys in steps:
            wait_until(functools.partial(shows, text, len(shown)))
            os.write(master, keys)
        with contextlib.suppress(OSError):
            while select.select([master], [], [], 60)[0]:
                shown.extend(os.read(master, 65536))
    finally:
        os.close(master)
    return SimpleNamespace(returncode=process.wait(60), stdout=bytes(shown), stderr=b"")


@contextlib.contextmanager
def x_server():
    """Yields the environment for its clients."""
    read_end, write_end = os.pipe()
    command = [require("Xvfb"), "-displayfd", str(write_end), "-nolisten", "tcp", "-noreset"]
    server = subprocess.Popen(command, pass_fds=[write_end], stderr=subprocess.DEVNULL)
    os.close(write_end)
    try:
        with open(read_end) as pipe:
            display = pipe.readline().strip()
        yield os.environ | {"DISPLAY": f":{display}", "HOME": os.getcwd()}
    finally:
        server.terminate()
        server.wait()


def xdotool(environment, *arguments):
    command = [require("xdotool"), *arguments]
    return subprocess.run(command, env=environment, capture_output=True, timeout=60).stdout.split()


def type_into(environment, name, *keys):
    """With no window manager, the keyboard follows the pointer."""
    window = wait_until(lambda: xdotool(environment, "search", "--onlyvisible", "--name", name))[0]
    xdotool(
        environment, "mousemove", "--window", window, "40", "40", "windowfocus", "--sync", window
    )
    xdotool(environment, "key", "--delay", "100", *keys)
