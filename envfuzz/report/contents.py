"""What a recording holds: its processes, modules, sources of input and calls."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from envfuzz.caller import Caller
from envfuzz.engine.runtime import signal_name
from envfuzz.messages import printable
from envfuzz.world.derived import add_derived
from envfuzz.world.events import events
from envfuzz.world.inputs import Input, Inputs
from envfuzz.world.listing import describe
from envfuzz.world.process import Process
from envfuzz.world.recording import open_recording
from envfuzz.world.selection import Globs


class Contents:
    def __init__(self, caller: Caller, out: Path) -> None:
        self._recording = open_recording(caller, out)
        self._tables, self._directory = self._recording.tables, caller.directory
        self._inputs = Inputs(self._recording)
        add_derived(self._recording, self._inputs)

    def summary(self) -> dict[str, Any]:
        manifest = self._recording.manifest
        sources: dict[tuple[int, str], list[Input]] = defaultdict(list)
        others = []
        for each in self._inputs:
            if each.node.name.startswith(("env://", "fault://", "argv://")):
                process = self._inputs.processes[each.world].number
                others.append({"name": each.node.name, "process": process, "message": each.number})
            elif each.message.was_read:
                sources[each.world, each.node.name].append(each)
        ignored = Globs(self._tables.ignored, self._directory)
        return {
            "recording": manifest.identity,
            "command": manifest.command,
            "processes": [_process(process) for process in self._inputs.processes],
            "surroundings": others,
            "modules": [binary.path for binary in manifest.binaries],
            "sources": [
                {
                    "name": name,
                    "process": self._inputs.processes[world].number,
                    "messages": [each.number for each in members],
                    "bytes": sum(each.message.size for each in members),
                    "ignored": name in ignored,
                }
                for (world, name), members in sources.items()
            ],
        }

    def calls(self) -> Iterator[dict[str, Any]]:
        start = None
        for event in events(self._recording.log):
            start = start or event.time
            if text := describe(event, self._tables):
                seconds = round((event.time - start) / 1e9, 6)
                yield {
                    "process": event.process,
                    "thread": event.thread,
                    "seconds": seconds,
                    "text": text,
                }

    def lines(self) -> Iterator[str]:
        summary = self.summary()
        yield "Processes"
        for each in summary["processes"]:
            parent = "" if each["parent"] is None else f", child of {each['parent']}"
            parent += f", recording {each['recording']}" * (each["recording"] > 1)
            command = printable(shlex.join(each["command"]))
            yield f"  {each['number']} (pid {each['pid']}{parent}, {each['end']}): {command}"
        yield "Modules"
        yield from (f"  {printable(path)}" for path in summary["modules"])
        yield "Sources"
        for each in summary["sources"]:
            first, last = each["messages"][0], each["messages"][-1]
            messages = f"#{first}" if first == last else f"#{first} to #{last}"
            facts = f"process {each['process']}, {each['bytes']:,} bytes, {messages}"
            yield f"  {printable(each['name'])} ({facts}{', ignored' * each['ignored']})"
        yield "Calls"
        for call in self.calls():
            yield f"  {call['seconds']:.6f} [{call['process']}:{call['thread']}] {call['text']}"


def _process(process: Process) -> dict[str, Any]:
    end = process.end
    if not end:
        ending = "killed"
    else:
        ending = f"killed by {signal_name(end.number)}" if end.number else f"status {end.result}"
    return {
        "number": process.number,
        "recording": process.part.number if process.part else 1,
        "parent": process.parent.number if process.parent else None,
        "pid": process.pid,
        "program": process.program,
        "command": process.command,
        "end": ending,
    }
