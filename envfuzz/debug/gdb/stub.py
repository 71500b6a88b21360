"""Answering gdb."""

import contextlib
import os
import re
import signal
from collections.abc import Callable
from xml.sax.saxutils import quoteattr

from envfuzz.debug.gdb.connection import Connection
from envfuzz.debug.gdb.registers import read_registers, write_register
from envfuzz.debug.gdb.target import Target
from envfuzz.debug.inspection import Stop, Thread
from envfuzz.engine import layout
from envfuzz.engine.tables import Tables
from envfuzz.messages import log
from rewriter.elf.image import PT_DYNAMIC

_FEATURES = (
    "PacketSize=8000;QStartNoAckMode+;QPassSignals+;swbreak+;qXfer:auxv:read+"
    ";qXfer:libraries-svr4:read+"
)
# Where gdb's numbers for signals are not those of Linux.
_SIGNALS: dict[int, int] = {signal.SIGBUS: 10, signal.SIGSYS: 12, signal.SIGXCPU: 24}
_SIGNALS |= {signal.SIGUSR1: 30, signal.SIGUSR2: 31}
_OK, _ERROR, _UNKNOWN = "OK", "E01", ""


class Stub:
    def __init__(self, connection: Connection, target: Target, tables: Tables) -> None:
        self._connection, self._target, self._tables = connection, target, tables
        self._selected = self._runs = 0
        self._passed: set[int] = set()
        self._handlers: dict[str, Callable[..., str | None]] = {
            "qSupported.*": lambda: _FEATURES,
            "!|QStartNoAckMode": lambda: _OK,
            "QPassSignals:(.*)": self._pass_signals,
            r"\?": lambda: self._describe(target.inspection.stop) if target.is_running else "W00",
            "vRun;.*": self._run,
            "vKill;.*|D.*": self._kill,
            "qAttached.*": lambda: "0",
            "qfThreadInfo": lambda: f"m{self._threads()}" if target.is_running else "l",
            "qsThreadInfo": lambda: "l",
            r"H([cg])(-?\w+)": self._select,
            r"vCont\?": lambda: "vCont;c;C;s;S",
        }
        self._live_handlers: dict[str, Callable[..., str | None]] = {
            "qC": lambda: f"QC{target.inspection.stop.threads[0].id:x}",
            r"T(\w+)": lambda thread: _OK if thread in self._threads().split(",") else _ERROR,
            r"qXfer:(auxv|libraries-svr4):read::(\w+),(\w+)": self._transfer,
            "g": lambda: read_registers(target.inspection, self._thread),
            r"P(\w+)=(\w+)": self._write_register,
            r"m(\w+),(\w+)": self._read,
            r"M(\w+),\w+:(\w*)": self._write,
            r"([Zz])[01],(\w+),.*": self._change_breakpoint,
            "vCont;(.*)": self._resume,
        }

    def serve(self) -> None:
        """Until gdb has gone."""
        with contextlib.suppress(ConnectionError):
            while True:
                packet = self._connection.receive()
                self._connection.send(self._answer(packet))
                self._connection.acknowledges &= packet != "QStartNoAckMode"

    def _answer(self, packet: str) -> str:
        for pattern, handler in (self._handlers | self._live_handlers).items():
            if found := re.fullmatch(pattern, packet, re.DOTALL):
                is_possible = self._target.is_running or pattern in self._handlers
                return (handler(*found.groups()) or _OK) if is_possible else _ERROR
        return _UNKNOWN

    def _pass_signals(self, numbers: str) -> None:
        self._passed = {int(number, 16) for number in numbers.split(";") if number}

    def _threads(self) -> str:
        return ",".join(f"{each:x}" for each in sorted(t.id for t in self._stop.threads))

    @property
    def _stop(self) -> Stop:
        return self._target.inspection.stop

    @property
    def _thread(self) -> Thread:
        threads = self._stop.threads
        return next((each for each in threads if each.id == self._selected), threads[0])

    def _select(self, purpose: str, thread: str) -> None:
        self._selected = int(thread, 16) if purpose == "g" else self._selected

    def _transfer(self, what: str, offset: str, size: str) -> str:
        whole = self._target.auxiliary if what == "auxv" else self._libraries()
        rest = whole[int(offset, 16) :].decode("latin-1")
        # Escaping may double it.
        most = int(size, 16) // 2
        return f"l{rest}" if len(rest) <= most else f"m{rest[:most]}"

    def _libraries(self) -> bytes:
        """By what is mapped, since the fault may have wrecked the loader's own list."""
        rows = {}
        for start, _, offset, binary in self._stop.code:
            module = self._target.modules[binary]
            bias = module.bias(start, offset)
            segment = module.image.segment(PT_DYNAMIC)
            dynamic = bias + (segment.address if segment else 0)
            if module is not self._target.program:
                rows[binary] = (
                    f'<library name={quoteattr(module.path)} lm="{dynamic:#x}" l_addr="{bias:#x}"'
                    f' l_ld="{dynamic:#x}" lmid="0x0"/>'
                )
        listed = "".join(rows.values())
        return os.fsencode(f'<library-list-svr4 version="1.0">{listed}</library-list-svr4>')

    def _write_register(self, number: str, value: str) -> str:
        inspection, data = self._target.inspection, bytes.fromhex(value)
        is_possible = not self._stop.is_final
        done = is_possible and write_register(inspection, self._thread, int(number, 16), data)
        return _OK if done else _ERROR

    def _read(self, address: str, size: str) -> str:
        return self._target.inspection.read(int(address, 16), int(size, 16)).hex() or _ERROR

    def _write(self, address: str, data: str) -> str:
        done = self._target.inspection.write(int(address, 16), bytes.fromhex(data))
        return _OK if done else _ERROR

    def _change_breakpoint(self, letter: str, address: str) -> None:
        if letter == "Z":
            self._target.breakpoints.add(int(address, 16))
        else:
            self._target.breakpoints.discard(int(address, 16))
            self._target.inspection.remove_breakpoint(int(address, 16))

    def _kill(self) -> None:
        self._target.close()

    def _count_run(self) -> None:
        self._runs += 1
        if self._runs > 1 and self._target.has_checks:
            self._target.drop_checks()
            log.info("to make room for breakpoints, loads and stores now go unchecked")

    def _run(self) -> str:
        self._count_run()
        self._target.breakpoints.clear()
        self._target.start()
        return self._describe(self._stop)

    def _resume(self, actions: str) -> str:
        """Only the scheduled thread can run, whichever gdb names."""
        letters = {action[0] for action in actions.split(";")}
        flags = layout.RESUME_STEPS * bool(letters & {"s", "S"})
        before = self._stop
        after = self._go(flags | layout.RESUME_DELIVERS * bool(letters & {"C", "S"}))
        was_at_end = after.is_final and after.trap == before.trap
        was_at_end &= after.registers == before.registers and before.reason != layout.STOP_START
        if was_at_end and not flags and after.outcome.kind != layout.OUTCOME_EXIT:
            self._connection.say("the run ends here, so it starts again")
            self._count_run()
            self._target.start_unnoticed()
            after = self._go(0)
        kind, code = after.outcome.kind, after.outcome.code
        if after.is_final and (kind == layout.OUTCOME_EXIT or self._is_passed(code, kind)):
            self._target.close()
            return f"W{code:02x}" if kind == layout.OUTCOME_EXIT else f"X{_numbered(code):02x}"
        if after.reason == layout.STOP_END and kind != layout.OUTCOME_SIGNAL:
            self._connection.say(f"the program {after.outcome.describe(self._tables)}")
        return self._describe(after)

    def _is_passed(self, number: int, kind: int = layout.OUTCOME_SIGNAL) -> bool:
        return kind == layout.OUTCOME_SIGNAL and _numbered(number) in self._passed

    def _go(self, flags: int) -> Stop:
        target, wants_stop = self._target, self._connection.wants_stop
        stop = target.resume(flags, wants_stop)
        while stop.reason == layout.STOP_FAULT and not target.inspection.is_at_breakpoint:
            if not stop.trap or not self._is_passed(stop.trap.signal):
                break
            stop = target.resume(flags | layout.RESUME_DELIVERS, wants_stop)
        return stop

    def _describe(self, stop: Stop) -> str:
        number, self._selected = 0, stop.threads[0].id
        is_at_breakpoint = self._target.inspection.is_at_breakpoint
        if is_at_breakpoint or stop.reason in (layout.STOP_START, layout.STOP_STEP):
            number = signal.SIGTRAP
        elif stop.reason == layout.STOP_INTERRUPT:
            number = signal.SIGINT
        elif stop.reason == layout.STOP_FAULT and stop.trap:
            number = stop.trap.signal
        elif stop.outcome.kind == layout.OUTCOME_SIGNAL:
            number = stop.outcome.code
        return (
            f"T{_numbered(number):02x}thread:{self._selected:x};" + "swbreak:;" * is_at_breakpoint
        )


def _numbered(number: int) -> int:
    return _SIGNALS.get(number, number)
