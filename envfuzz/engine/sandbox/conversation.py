"""Playing conversation.json: the program's descriptors and peers, and the steps that these take.

A step waits for its `pause`, and then until the program sleeps, so that messages come one by one.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import termios
import time
from pathlib import Path
from typing import Any

from . import peers
from .peers import Fields, Peer
from .program import Program

# Seconds: the longest pause, unless the model needed it, and how long a step waits beyond that
# for a reply, for a busy program, and for a sleeping one to listen or connect.
_PAUSE, _REPLY, _WORK, _MEET = 2, 0.25, 2, 1


class Conversation:
    def __init__(self, export: Path) -> None:
        self.script = json.loads((export / "conversation.json").read_text())
        self.missed: list[str] = []
        """The peers that the program did not meet."""
        self.terminal: peers.Terminal | None = None
        self._export, self._peers = export, dict[str, Peer]()

    def prepare(self, program: Program) -> dict[int, int]:
        """Returns the descriptors that the program starts with."""
        listeners: dict[Any, peers.Listener] = {}
        descriptors = {0: os.open(os.devnull, os.O_RDONLY)}
        for name, fields in self.script["peers"].items():
            if fields["role"] == "file":
                theirs = os.open(self._export / fields["path"], fields["flags"])
                with contextlib.suppress(OSError):
                    os.lseek(theirs, fields["offset"], os.SEEK_SET)
            elif fields["role"] == "listener":
                theirs = peers.bound_socket(fields).detach()
            else:
                self._peers[name] = self._make_peer(program, fields, listeners)
                if (inherited := self._peers[name].theirs) is None:
                    continue
                theirs = inherited
            descriptors.update(dict.fromkeys(fields["descriptors"], theirs))
        return descriptors

    def _make_peer(
        self, program: Program, fields: Fields, listeners: dict[Any, peers.Listener]
    ) -> Peer:
        role = fields["role"]
        if role == "terminal":
            self.terminal = peers.Terminal(program, fields)
            return self.terminal
        if role == "client":
            addresses = (each.get("address") for each in self.script["peers"].values())
            return peers.Client(program, fields, {a[1] for a in addresses if isinstance(a, list)})
        if role != "server":
            return (peers.Pipe if role == "pipe" else peers.Inherited)(program, fields)
        if (key := (fields["type"], peers.address_of(fields))) not in listeners:
            listeners[key] = peers.Listener(program, fields)
        is_datagram = listeners[key].socket.type == socket.SOCK_DGRAM
        return (peers.DatagramServer if is_datagram else peers.Server)(
            program, fields, listeners[key]
        )

    def play(self, program: Program, limit: float, slowdown: float) -> None:
        """`limit` is in seconds. Under another tool the program is `slowdown` times as slow."""
        start = time.monotonic()
        for step in self.script["steps"]:
            peer, pause = self._peers.get(step.get("peer")), step.get("pause", 0)
            if not step.get("at_once"):
                patience = slowdown * (_WORK + 2 * pause)
                pause = min(pause, limit if step["do"] == "wait" else _PAUSE)
                program.deadline += pause
                program.wait(bool, pause)
                if peer and (rest := start + step.get("until", 0) - time.monotonic()) > 0:
                    self._wait_for_turn(step, peer, program, rest)
                if peer and step.get("after_reply"):
                    program.wait(lambda: peer.has_reply or program.is_paused(), _REPLY)  # noqa: B023
                program.settle(limit * 3 if step["do"] == "wait" else patience)
            if program.end:
                return
            # The program may well have hung up on a changed message.
            with contextlib.suppress(OSError, termios.error):
                self._take(step, peer, program)
        program.settle(slowdown * _WORK)
        self._hang_up(everyone=True)
        program.wait(bool, limit if self.script["ends"] else _WORK)
        program.settle()

    @staticmethod
    def _wait_for_turn(step: Fields, peer: Peer, program: Program, seconds: float) -> None:
        end = time.monotonic() + seconds
        program.deadline += seconds
        program.wait(lambda: peer.meet() and (peer.has_reply or "after_reply" not in step), seconds)
        program.deadline -= max(end - time.monotonic(), 0)

    def _take(self, step: Fields, peer: Peer | None, program: Program) -> None:
        if step["do"] == "signal":
            program.send_signal(signal.Signals[step["signal"]])
        elif step["do"] == "hang up":
            self._hang_up(everyone=False)
        elif peer and step["do"] == "open":
            # What was not paused for may have been the program's own sleep.
            due = time.monotonic() + _MEET + max(step.get("pause", 0) - _PAUSE, 0)
            program.wait(lambda: peer.meet() or (time.monotonic() > due and program.is_asleep()))
            self.missed += [step["peer"]] * (not program.end and not peer.meet())
        elif step["do"] == "start TLS":
            if isinstance(peer, peers.Connection) and peer.meet():
                peer.start_tls(step, self._export / "peer.pem")
        elif peer and peer.meet() and step["do"] == "send":
            peer.has_reply = False
            data = (self._export / step["file"]).read_bytes()
            peer.send(peer.requests.carry_ids(data, step.get("echoes", [])), step)
        elif peer and step["do"] != "send":
            peer.reset() if step["do"] == "reset" else peer.end()

    def _hang_up(self, everyone: bool) -> None:
        for peer in self._peers.values():
            if everyone or peer.fields.get("hangs_up"):
                with contextlib.suppress(OSError, termios.error):
                    peer.meet()
                    peer.end()
