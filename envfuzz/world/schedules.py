"""Checking a schedule that may have been written by hand."""

from envfuzz.engine.binaries import read_elf
from envfuzz.messages import log
from envfuzz.store.manifest import Binary
from envfuzz.store.schedule import Switch, decode_schedule, label_of
from envfuzz.world.recording import Recording


def binary_of(recording: Recording, switch: Switch) -> Binary | None:
    """None for a call, and for another build."""
    binaries = recording.manifest.binaries
    return next((b for b in binaries if label_of(b.path, b.sha256) == switch.label), None)


def check_schedule(recording: Recording, data: bytes, checks_code: bool) -> None:
    """Raises ValueError, with the cause."""
    for switch in decode_schedule(data):
        if switch.call and switch.call not in recording.tables.numbers():
            raise ValueError(f"its schedule names the unknown syscall {switch.call}")
        binary = binary_of(recording, switch) if checks_code else None
        if checks_code and switch.label and not binary:
            log.warning(f"the schedule names {switch.label}, another build: only check moves it")
        if binary and not _may_be_instruction(binary, switch.address):
            raise ValueError(
                f"its schedule names {switch.label}+{switch.address:#x}, "
                "where no instruction starts"
            )


def _may_be_instruction(binary: Binary, address: int) -> bool:
    """A breakpoint inside an instruction would give a fault that the program does not have."""
    from rewriter.elf.callframes import CallFrames
    from rewriter.x86.decode import instruction_starts

    image = read_elf(binary.location)
    if not any(0 <= address - code.address < code.file_size for code in image.code):
        return False
    if not (row := CallFrames(image).row(address)):
        return True
    code = bytes(image.view(row.function.start)[: len(row.function)])
    starts = instruction_starts(code)
    return starts is None or address - row.function.start in starts
