"""A panic or a sanitizer's report, after which the program has ended with no crash."""

from envfuzz.debug.unwinding import Frame
from envfuzz.engine.tables import Marker
from envfuzz.findings.buckets import signature_of
from envfuzz.findings.crash_messages import read_crash_message
from envfuzz.findings.fault import ABORTED, Fault


def describe_report(marker: Marker, frames: list[Frame], output: bytes) -> Fault:
    """`frames` are those of the write that began the report."""
    said = read_crash_message(output, was_raised=True)
    lines = [line for line in output.decode(errors="backslashreplace").split("\n") if line]
    first = next((line for line in lines if marker.text in line), marker.text)
    is_known = said.kind and said.text and marker.text.strip() in said.text
    return Fault(
        said.kind if said.kind and is_known else marker.kind,
        signature_of("fault", [frame.place for frame in frames], was_raised=True),
        frames,
        signal=ABORTED,
        message=said.text if is_known else first,
        output=output,
        marker=marker.text,
    )
