"""A finding as real inputs: the folder that run.sh works from."""

import json
import os
import shutil
import struct
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from envfuzz.engine import sandbox
from envfuzz.errors import EnvfuzzError
from envfuzz.findings.export.canaries import write_canaries
from envfuzz.findings.export.conversation import STDIN, TERMINAL, Conversation, Step
from envfuzz.findings.export.environment import environment_of
from envfuzz.findings.export.files import Files
from envfuzz.findings.export.launch import Launch
from envfuzz.findings.export.refusals import reason
from envfuzz.findings.export.script import script
from envfuzz.findings.export.threads import threads_of
from envfuzz.findings.export.tls import CERTIFICATE, trust_stores, write_certificate
from envfuzz.findings.fault import Fault
from envfuzz.findings.minimizing import same_fault
from envfuzz.findings.session import Session
from envfuzz.store.schedule import SCHEDULE
from envfuzz.world.inputs import Changes
from envfuzz.world.nodes import ARGUMENTS, Message, Node


class NotNativeError(EnvfuzzError):
    """The fault needs a change that no real input brings."""


def reproducer_of(session: Session, changes: Changes, fault: Fault | None) -> "Reproducer":
    """Changes that cannot be made natively are left out, if the fault does not need them."""
    reproducer = Reproducer(session, changes, fault)
    if not (foreign := reproducer.foreign_messages()):
        return reproducer
    native = replace(changes, data={n: d for n, d in changes.data.items() if n not in foreign})
    if native.data and fault and same_fault(session, native, fault):
        return Reproducer(session, native, fault)
    node = session.inputs[foreign[0]].node
    raise NotNativeError(f"with {node.name}, {reason(node.outer or node)}")


class Reproducer:
    def __init__(self, session: Session, changes: Changes, fault: Fault | None) -> None:
        self._session, self.changes, self._fault = session, changes, fault
        inputs, process = session.inputs, session.inputs.processes[changes.world]
        (real,) = session.examiner.replayer.as_real_input([changes])
        self._real = replace(changes, data=real.data)
        changed = {inputs[number].node for number in self._real.data}
        self._servers = [
            n for n in process.nodes if n.decrypted and n.channel and n.channel.connects
        ]
        self._trust = trust_stores(session, process) if self._servers else {}
        changed |= {inputs[number].node for number in self._trust}
        self.launch = Launch(session, changes, changed)
        self._talk = Conversation(session, self.launch, self._real)
        self._files = Files(session, self.launch, self._real)

    @property
    def ends(self) -> bool:
        return self._talk.ends

    def foreign_messages(self) -> list[int]:
        """The changed ones that nothing in the export brings."""
        native = self._files.nodes | self._talk.nodes

        def is_native(node: Node) -> bool:
            if node.outer and node.messages[0].encoded:
                return is_native(node.outer)
            return node in native or node.name.startswith(("env://", ARGUMENTS, SCHEDULE))

        return [n for n in self.changes.data if not is_native(self._session.inputs[n].node)]

    def _trust_the_peer(self, folder: Path) -> None:
        """Its certificate is added to those that the program reads."""
        names = {step.fields.get("server_name") for step in self._talk.steps} - {None}
        certificate = write_certificate(folder / CERTIFICATE, set(map(str, names)), self._servers)
        for number, data in self._trust.items():
            data = self._real.data.get(number, data)
            self._files.change(self._session.inputs[number].message, data + b"\n" + certificate)

    def _arguments(self) -> list[str]:
        for number, data in self.changes.data.items():
            if self._session.inputs[number].node.name == ARGUMENTS:
                return list(map(os.fsdecode, data.removesuffix(b"\0").split(b"\0"))) if data else []
        return self.launch.arguments[1:]

    def write(self, folder: Path) -> Path:
        """Into a folder that exists. Returns run.sh."""
        if self._servers:
            self._trust_the_peer(folder)
        canaries = write_canaries(self._fault.canaries if self._fault else (), folder / "files")
        _write_json(folder / "files.json", files=[*self._files.write(folder / "files"), *canaries])
        self._write_conversation(folder)
        if threads := threads_of(self._session, self.launch, self.changes, self._fault):
            _write_json(folder / "threads.json", **threads)
        tools = Path(sandbox.__file__).parent
        shutil.copytree(tools, folder / "sandbox", ignore=shutil.ignore_patterns("__pycache__"))
        variables = environment_of(self._session, self.launch, self.changes, self._fault)
        (folder / "run.sh").write_text(script(self.launch, self._arguments(), variables))
        (folder / "run.sh").chmod(0o755)
        return folder / "run.sh"

    def _write_conversation(self, folder: Path) -> None:
        talk, files = self._talk, self._files
        for name, node in talk.files.items():
            files.write_file(folder / name, node, node.channel.path if node.channel else "")
        for field, answer in talk.answers.items():
            data = files.data(answer) if isinstance(answer, Message) else answer
            window = struct.unpack_from("<4H", data.ljust(8, b"\0"))
            talk.peers[TERMINAL][field] = window if field == "window" else data.hex()
        steps = talk.paced(self._fault.progress if self._fault else None)
        _write_json(
            folder / "conversation.json",
            peers=talk.peers,
            steps=list(self._write_messages(folder, steps)),
            ends=talk.ends,
            known_to_crash=talk.known_to_crash,
        )

    def _write_messages(self, folder: Path, steps: list[Step]) -> Iterable[dict[str, Any]]:
        is_alone = sum(step.fields.get("peer") == STDIN for step in steps if step.message) == 1
        for number, (_, fields, message) in enumerate(steps, 1):
            step = dict(fields)
            if message:
                data, is_stdin = self._files.data(message), is_alone and step["peer"] == STDIN
                step["file"] = STDIN if is_stdin else f"messages/{number:04}"
                (folder / step["file"]).parent.mkdir(exist_ok=True)
                (folder / step["file"]).write_bytes(data)
            yield step


def _write_json(path: Path, **fields: Any) -> None:
    """With a line for each item of a field."""
    parts = []
    for name, value in fields.items():
        if isinstance(value, dict):
            rows = [f"{json.dumps(key)}: {json.dumps(item)}" for key, item in value.items()]
        elif isinstance(value, list):
            rows = list(map(json.dumps, value))
        else:
            parts.append(f'  "{name}": {json.dumps(value)}')
            continue
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        parts.append(
            f'  "{name}": {opening}' + ",".join(f"\n    {r}" for r in rows) + f"\n  {closing}"
        )
    path.write_text("{\n" + ",\n".join(parts) + "\n}\n")
