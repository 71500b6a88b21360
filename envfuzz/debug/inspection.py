"""A replay that stops, so that its registers and memory can be read and changed."""

import contextlib
import os
import signal
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Unpack

from envfuzz.engine import layout
from envfuzz.engine.runtime import Outcome, Report
from envfuzz.errors import ReplayError
from envfuzz.messages import log
from envfuzz.world.inputs import Changes
from envfuzz.world.replayer import Replayer, lost_runtime

# A run that takes this much processor time, without coverage, hangs.
HANG_MILLISECONDS = 1000
# The registers of struct sigcontext, in its order.
CONTEXT = [f"r{number}" for number in range(8, 16)]
CONTEXT += ["rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp", "rip", "eflags"]
# hlt. Unlike int3, it leaves the processor at its own address.
_BREAKPOINT = b"\xf4"
_SI_KERNEL = 0x80

Registers = dict[str, int]


def read_context(raw: bytes) -> Registers:
    return dict(zip(CONTEXT, struct.unpack_from(f"<{len(CONTEXT)}Q", raw), strict=True))


class Trap(NamedTuple):
    """What the kernel says of a fault."""

    signal: int
    code: int
    address: int
    error: int

    @property
    def has_address(self) -> bool:
        """A general protection fault, as at an address that is not canonical, has none."""
        return self.code != _SI_KERNEL

    @property
    def is_memory(self) -> bool:
        return self.signal in (signal.SIGSEGV, signal.SIGBUS)

    @property
    def access(self) -> str:
        return "execute" if self.error & 16 else "write" if self.error & 2 else "read"


class Thread(NamedTuple):
    id: int
    registers: Registers
    address: int
    fs_base: int
    number: int
    """From 1, in the order of creation."""
    holder: int
    """The number of the thread that holds the lock that it waits for, or 0."""
    is_joining: bool


class MappedCode(NamedTuple):
    start: int
    size: int
    offset: int
    binary: int


class Progress(NamedTuple):
    """How far time and the inputs have come in the model. See struct stop."""

    now: int
    hung_up_at: int
    horizon: int


@dataclass(frozen=True)
class Stop:
    reason: int
    outcome: Outcome
    trap: Trap | None
    program_count: int
    threads: list[Thread]
    """The one that was running is first."""
    code: list[MappedCode]
    vectors: int
    progress: Progress
    output: bytes
    """At the end: the last that the program wrote to descriptor 2."""
    ticks: int
    """How many calls and delivered faults it has had, before any that it is stopped in."""
    is_inside: bool
    """Whether it is stopped in a call or in the delivery of a fault, not before an instruction."""
    is_tree: bool
    search_address: int

    @property
    def registers(self) -> Registers:
        return self.threads[0].registers

    @property
    def is_timeout(self) -> bool:
        return self.reason == layout.STOP_END and self.outcome.kind == layout.OUTCOME_TIMEOUT

    @property
    def is_final(self) -> bool:
        return self.reason == layout.STOP_END and not self.is_timeout


def _read_thread(fields: layout.StoppedThreadFields) -> Thread:
    return Thread(
        fields["id"],
        read_context(fields["registers"]),
        fields["address"],
        fields["fs_base"],
        fields["number"],
        fields["holder"],
        bool(fields["is_joining"]),
    )


def _read_stop(report: Report) -> Stop:
    head, thread, code = layout.Stop, layout.StoppedThread, layout.MappedCode
    fields, body = head.unpack(report.body), report.body
    code_start = head.size + fields["thread_count"] * thread.size
    output_start = code_start + fields["code_count"] * code.size
    threads = [thread.unpack(body, at) for at in range(head.size, code_start, thread.size)]
    trap = Trap(
        fields["fault_signal"], fields["fault_code"], fields["fault_address"], fields["fault_error"]
    )
    return Stop(
        fields["reason"],
        report.outcome,
        trap if trap.signal else None,
        fields["program_count"],
        list(map(_read_thread, threads)),
        [MappedCode(**code.unpack(body, at)) for at in range(code_start, output_start, code.size)],
        fields["vectors"],
        Progress(fields["now"], fields["hung_up_at"], fields["horizon"]),
        body[output_start:],
        fields["ticks"] - fields["has_ticked"],
        bool(fields["is_in_call"] or fields["has_ticked"]),
        bool(fields["is_tree"]),
        fields["search"],
    )


class Inspection:
    """Its process runs only during `resume`."""

    def __init__(
        self, process: subprocess.Popen[bytes], reports: Iterator[Report], has_checks: bool
    ) -> None:
        self._process, self._reports, self.has_checks = process, reports, has_checks
        self._pages: dict[int, bytes] = {}
        self._covered: dict[int, bytes] = {}
        """The byte under each breakpoint."""
        self.stop = _read_stop(self._receive())

    def _receive(self) -> Report:
        for report in self._reports:
            if report.kind == layout.REPORT_FAILURE:
                raise ReplayError(report.text)
            if report.kind != layout.REPORT_WARNING:
                return report
            log.warning(report.text)
        raise lost_runtime(self._process.wait())

    def _send(self, data: bytes = b"", **fields: Unpack[layout.OrderFields]) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(layout.Order.pack(**fields) + data)
            self._process.stdin.flush()

    def _order(self, data: bytes = b"", **fields: Unpack[layout.OrderFields]) -> Report:
        self._send(data, **fields)
        return self._receive()

    def resume(self, flags: int = 0, timeout_ms: int | None = None) -> Stop:
        """`flags` are of enum resume_flag. A timeout counts from now, and 0 is none."""
        self._pages.clear()
        flags |= 0 if timeout_ms is None else layout.RESUME_SETS_TIMEOUT
        report = self._order(kind=layout.ORDER_RESUME, flags=flags, size=timeout_ms or 0)
        self.stop = _read_stop(report)
        return self.stop

    def pin(self) -> None:
        """To one processor: where cpuid cannot be trapped, it tells the program which it is on."""
        allowed = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(self._process.pid, [allowed[os.getpid() % len(allowed)]])

    def run_to_end(self) -> Stop:
        while self.stop.reason != layout.STOP_END:
            self.resume()
        return self.stop

    def search(self, wanted: layout.SearchFields, flags: int = 0) -> layout.SearchFields:
        """Resumes, and returns the same with its results."""
        self.write(self.stop.search_address, layout.Search.pack(**wanted))
        self.resume(flags | layout.RESUME_SEARCHES)
        return layout.Search.unpack(self.read(self.stop.search_address, layout.Search.size))

    def current_registers(self) -> Registers:
        """With what has been written to them since the stop."""
        return read_context(self.read(self.stop.threads[0].address, 8 * len(CONTEXT)))

    def hashes(self) -> layout.StateHashesFields:
        return layout.StateHashes.unpack(self._order(kind=layout.ORDER_HASH).body)

    def checkpoint(self, number: int) -> None:
        """Those that exist have to differ modulo CHECKPOINT_LIMIT. The first is never dropped."""
        self._order(kind=layout.ORDER_CHECKPOINT, address=number)

    def restore(self, number: int) -> None:
        self._pages.clear()
        self.stop = _read_stop(self._order(kind=layout.ORDER_RESTORE, address=number))

    def drop(self, number: int) -> None:
        self._send(kind=layout.ORDER_DROP, address=number)

    def read(self, address: int, size: int) -> bytes:
        """As much as is readable, with breakpoints hidden."""
        data = bytearray()
        while len(data) < size and 0 <= address + len(data) < 2**64:
            wanted = min(size - len(data), layout.ORDER_SIZE_LIMIT)
            piece = self._order(kind=layout.ORDER_READ, address=address + len(data), size=wanted)
            data += piece.body
            if len(piece.body) < wanted:
                break
        for place, byte in self._covered.items():
            if 0 <= place - address < len(data):
                data[place - address] = byte[0]
        return bytes(data)

    def word(self, address: int) -> int | None:
        page, offset = divmod(address, layout.PAGE)
        if page not in self._pages:
            self._pages[page] = self.read(page * layout.PAGE, layout.PAGE + 7)
        data = self._pages[page][offset : offset + 8]
        return int.from_bytes(data, "little") if len(data) == 8 else None

    def string(self, address: int) -> str:
        return os.fsdecode(self.read(address, layout.PAGE).partition(b"\0")[0])

    def write(self, address: int, data: bytes) -> bool:
        self._pages.clear()
        for done in range(0, len(data), layout.ORDER_SIZE_LIMIT):
            piece = data[done : done + layout.ORDER_SIZE_LIMIT]
            place = (address + done) % 2**64
            reply = self._order(piece, kind=layout.ORDER_WRITE, address=place, size=len(piece))
            if len(reply.body) < len(piece):
                return False
        return True

    def add_breakpoint(self, address: int) -> bool:
        """It works only with RESUME_STOPS_AT_FAULTS."""
        if (
            address not in self._covered
            and (byte := self.read(address, 1))
            and self.write(address, _BREAKPOINT)
        ):
            self._covered[address] = byte
        return address in self._covered

    def forget_breakpoints(self) -> None:
        """Another program has taken the place of their code."""
        self._covered.clear()

    def remove_breakpoint(self, address: int) -> None:
        if byte := self._covered.pop(address, None):
            self.write(address, byte)

    @property
    def is_at_breakpoint(self) -> bool:
        trap = self.stop.trap if self.stop.reason == layout.STOP_FAULT else None
        return bool(trap and not trap.has_address and self.stop.registers["rip"] in self._covered)


@contextlib.contextmanager
def inspected(
    replayer: Replayer, changes: Changes, **fields: Unpack[layout.PlanFields]
) -> Iterator[Inspection]:
    """Stopped at the start of the first program."""
    fields = {"emulation": layout.EMULATION_SILENT, "inspects": True, **fields}
    all_fields = replayer.replay_fields(changes, **fields)
    with replayer.launch(all_fields) as (process, reports):
        yield Inspection(process, reports, bool(all_fields.get("checks")))
