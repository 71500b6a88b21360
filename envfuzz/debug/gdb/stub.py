"""Answering gdb."""

import contextlib
import os
import re
import signal
from collections.abc import Callable
from xml.sax.saxutils import quoteattr

from envfuzz.debug.gdb.connection import Connection
from envfuzz.debug.gdb.history import InterruptedByUserError, Points
from envfuzz.debug.gdb.registers import read_registers, write_register
from envfuzz.debug.gdb.reverse import Arrival, CannotGoBackError, Reverser
from envfuzz.debug.gdb.target import Target
from envfuzz.debug.gdb.thread_local import thread_local_block
from envfuzz.debug.inspection import Stop, Thread
from envfuzz.debug.module import Module
from envfuzz.engine import layout
from envfuzz.engine.tables import Tables
from envfuzz.messages import log
from rewriter.elf.image import PT_DYNAMIC

_FEATURES = (
    "PacketSize=8000;QStartNoAckMode+;QPassSignals+;swbreak+;qXfer:auxv:read+"
    ";qXfer:libraries-svr4:read+;ReverseContinue+;ReverseStep+"
)
_WATCHPOINTS = {"2": "watch", "3": "rwatch", "4": "awatch"}
_LARGEST_WATCHED = 1 << 16
# Where gdb's numbers for signals are not those of Linux.
_SIGNALS: dict[int, int] = {signal.SIGBUS: 10, signal.SIGSYS: 12, signal.SIGXCPU: 24}
_SIGNALS |= {signal.SIGUSR1: 30, signal.SIGUSR2: 31}
_OK, _ERROR, _UNKNOWN = "OK", "E01", ""


class Stub:
    def __init__(self, connection: Connection, target: Target, tables: Tables) -> None:
        self._connection, self._target, self._tables = connection, target, tables
        self._selected = self._stepped = self._runs = 0
        target.wants_stop, target.say = connection.wants_stop, connection.say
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
            r"([Zz])([234]),(\w+),(\w+)": self._change_watchpoint,
            r"qGetTLSAddr:(\w+),(\w+),(\w+)": self._thread_local,
            "vCont;(.*)": self._resume,
            "b([cs])": self._go_back,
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
        if purpose == "g":
            self._selected = int(thread, 16)
        else:
            self._stepped = int(thread, 16)

    def _known(self, thread: int) -> int:
        """Or else the one that runs."""
        threads = [each.id for each in self._stop.threads]
        return thread if thread in threads else threads[0]

    def _transfer(self, what: str, offset: str, size: str) -> str:
        whole = self._target.auxiliary if what == "auxv" else self._libraries()
        rest = whole[int(offset, 16) :].decode("latin-1")
        # Escaping may double it.
        most = int(size, 16) // 2
        return f"l{rest}" if len(rest) <= most else f"m{rest[:most]}"

    def _loaded(self) -> dict[int, tuple[Module, int]]:
        """Each module with its bias, by the address that stands for its link map. They are known by
        what is mapped, since the fault may have wrecked the loader's own list."""
        found = {}
        for start, _, offset, binary in self._stop.code:
            module = self._target.modules[binary]
            bias, segment = module.bias(start, offset), module.image.segment(PT_DYNAMIC)
            found[bias + (segment.address if segment else module.image.start)] = module, bias
        return found

    def _libraries(self) -> bytes:
        loaded, program = self._loaded(), self._target.program
        rows = "".join(
            f'<library name={quoteattr(module.path)} lm="{at:#x}" l_addr="{bias:#x}"'
            f' l_ld="{at:#x}" lmid="0x0"/>'
            for at, (module, bias) in loaded.items()
            if module is not program
        )
        own = next((at for at, (module, _) in loaded.items() if module is program), 0)
        head = f'<library-list-svr4 version="1.0" main-lm="{own:#x}">'
        return os.fsencode(f"{head}{rows}</library-list-svr4>")

    def _thread_local(self, thread: str, offset: str, link_map: str) -> str:
        """gdb has no link map for a static program."""
        target, number = self._target, self._known(int(thread, 16))
        module, bias = self._loaded().get(int(link_map, 16), (target.program, 0))
        own = next(each for each in self._stop.threads if each.id == number)
        block = thread_local_block(target.inspection, own, module, bias, module is target.program)
        return f"{block + int(offset, 16):x}" if block else _ERROR

    def _write_register(self, number: str, value: str) -> str:
        inspection, data = self._target.inspection, bytes.fromhex(value)
        if self._stop.is_final:
            return _ERROR
        self._target.history.note_change()
        done = write_register(inspection, self._thread, int(number, 16), data)
        return _OK if done else _ERROR

    def _read(self, address: str, size: str) -> str:
        return self._target.inspection.read(int(address, 16), int(size, 16)).hex() or _ERROR

    def _write(self, address: str, data: str) -> str:
        self._target.history.note_change()
        done = self._target.inspection.write(int(address, 16), bytes.fromhex(data))
        return _OK if done else _ERROR

    def _change_breakpoint(self, letter: str, address: str) -> str:
        breakpoints = self._target.points.breakpoints
        if letter == "Z" and len(breakpoints) == layout.SEARCH_BREAKPOINTS:
            return _ERROR
        (breakpoints.add if letter == "Z" else breakpoints.discard)(int(address, 16))
        return _OK

    def _change_watchpoint(self, letter: str, kind: str, address: str, size: str) -> str:
        watchpoints = self._target.points.watchpoints
        key = int(address, 16), int(size, 16), int(kind)
        if letter == "z":
            watchpoints.pop(key, None)
        elif len(watchpoints) == layout.SEARCH_WATCHPOINTS or key[1] > _LARGEST_WATCHED:
            return _ERROR
        else:
            watchpoints[key] = _WATCHPOINTS[kind]
        return _OK

    def _kill(self) -> None:
        self._target.close()

    def _count_run(self) -> None:
        self._runs += 1
        if self._runs > 1 and self._target.has_checks:
            self._target.drop_checks()
            log.info("to make room for breakpoints, loads and stores now go unchecked")

    def _run(self) -> str:
        self._count_run()
        self._target.points = Points()
        self._target.start()
        return self._describe(self._stop)

    def _resume(self, actions: str) -> str:
        """Only the scheduled thread can run, whichever gdb names."""
        steps = re.search(r"(?:^|;)[sS]\w*(?::(\w+))?", actions)
        thread = self._known(int(steps[1] or "0", 16)) if steps else None
        before = self._stop
        arrival, after = self._go(bool(re.search("(^|;)[CS]", actions)), thread), self._stop
        was_at_end = after.is_final and after.trap == before.trap
        was_at_end &= after.registers == before.registers and before.reason != layout.STOP_START
        was_at_end &= before.is_final or before.reason == layout.STOP_FAULT
        if was_at_end and not steps and after.outcome.kind != layout.OUTCOME_EXIT:
            self._connection.say("the run ends here, so it starts again")
            self._count_run()
            self._target.start_unnoticed()
            arrival, after = self._go(False, None), self._stop
        kind, code = after.outcome.kind, after.outcome.code
        if after.is_final and (kind == layout.OUTCOME_EXIT or self._is_passed(code, kind)):
            self._target.close()
            return f"W{code:02x}" if kind == layout.OUTCOME_EXIT else f"X{_numbered(code):02x}"
        if after.is_final and kind != layout.OUTCOME_SIGNAL:
            self._connection.say(f"the program {after.outcome.describe(self._tables)}")
        return self._describe(after, arrival)

    def _is_passed(self, number: int, kind: int = layout.OUTCOME_SIGNAL) -> bool:
        return kind == layout.OUTCOME_SIGNAL and _numbered(number) in self._passed

    def _go(self, delivers: bool, thread: int | None) -> Arrival:
        found = self._target.resume(delivers, thread)
        while self._stop.reason == layout.STOP_FAULT and self._stop.trap:
            if not self._is_passed(self._stop.trap.signal):
                break
            found = self._target.resume(True, thread)
        if found.get("end") != layout.SEARCH_AT_HIT:
            return Arrival()
        return Arrival(watched=found["latest_watched"], is_breakpoint=not found["latest_watched"])

    def _go_back(self, letter: str) -> str:
        target, thread = self._target, self._known(self._stepped) if letter == "s" else None
        try:
            if target.has_checks:
                target.leave_checks()
            arrival = Reverser(target.history, self._connection.say).go_back(
                target.usable_points, thread
            )
        except InterruptedByUserError:
            return self._stopped_by(signal.SIGINT)
        except CannotGoBackError as error:
            self._connection.say(str(error))
            arrival = Arrival(is_start=True)
        return self._stopped_by(signal.SIGTRAP, arrival)

    def _describe(self, stop: Stop, arrival: Arrival | None = None) -> str:
        number = 0
        if stop.reason in (layout.STOP_START, layout.STOP_SEARCH):
            number = signal.SIGTRAP
        elif stop.reason == layout.STOP_INTERRUPT:
            number = signal.SIGINT
        elif stop.reason == layout.STOP_FAULT and stop.trap:
            number = stop.trap.signal
        elif stop.outcome.kind == layout.OUTCOME_SIGNAL:
            number = stop.outcome.code
        return self._stopped_by(number, arrival)

    def _stopped_by(self, number: int, arrival: Arrival | None = None) -> str:
        self._selected, arrival = self._stop.threads[0].id, arrival or Arrival()
        watchpoints = self._target.points.watchpoints.items()
        words = [f"{word}:{at:x}" for (at, _, _), word in watchpoints if at == arrival.watched][:1]
        words += ["swbreak:"] * arrival.is_breakpoint + ["replaylog:begin"] * arrival.is_start
        return f"T{_numbered(number):02x}" + "".join(
            f"{each};" for each in [f"thread:{self._selected:x}", *words]
        )


def _numbered(number: int) -> int:
    return _SIGNALS.get(number, number)
