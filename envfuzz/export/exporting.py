"""Writing the folder of an export."""

import json
import os
import re
import shutil
import struct
import tempfile
from dataclasses import dataclass
from pathlib import Path

import click

from envfuzz.errors import EnvfuzzError
from envfuzz.export import script
from envfuzz.export.conversation import STDIN, TERMINAL, Conversation
from envfuzz.export.environment import environment_of
from envfuzz.export.files import Files, path_pattern
from envfuzz.export.launch import Launch
from envfuzz.export.refusals import reason
from envfuzz.inputs import Changes
from envfuzz.pack import content_of
from envfuzz.sanitize import CHECKER
from envfuzz.triage.entries import Describer
from envfuzz.triage.faults import Fault
from envfuzz.triage.minimizing import gives_same_fault
from envfuzz.triage.text import lines
from envfuzz.triage.workbench import Workbench, workbench
from envfuzz.world.nodes import Message

_TOOLS = Path(__file__).with_name("tools")
_LISTS_OF_CODE = ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD")


@dataclass(frozen=True)
class Exported:
    script: Path
    notes: list[str]
    """What whoever runs it should know."""


def export(patch: Path, to: Path, out: Path = Path("out")) -> Exported:
    """`to` has to be new, or an empty folder. The program is replayed, but never really run."""
    if os.path.lexists(to) and (not to.is_dir() or any(to.iterdir())):
        raise EnvfuzzError(f"{to} exists: choose a new or empty folder with --to")
    with workbench(out) as bench:
        changes = bench.inputs.load(patch)
        result = bench.examiner.examine(changes)
        fault = result if isinstance(result, Fault) else None
        draft = _Draft(bench, changes, fault)
        if foreign := draft.foreign_messages():
            native = {n: data for n, data in changes.data.items() if n not in foreign}
            changes = Changes(changes.world, native)
            if not (native and fault and gives_same_fault(bench, changes, fault)):
                node = bench.inputs[foreign[0]].node
                raise EnvfuzzError(
                    f"{patch} cannot be made native: with {node.name}, {reason(node)}; "
                    "env-fuzz replay -d still shows it"
                )
            draft = _Draft(bench, changes, fault)
        to.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export.", dir=to.parent) as temporary:
            folder = Path(temporary, "export")
            folder.mkdir(0o700)
            draft.write(folder, patch)
            _move(folder, to)
        return Exported(to / "run.sh", draft.notes)


def _move(folder: Path, to: Path) -> None:
    """A folder that exists stays the same folder: someone may be in it."""
    if not to.is_dir():
        folder.rename(to)
        return
    for each in sorted(folder.iterdir(), key=lambda path: path.name == "run.sh"):
        shutil.move(each, to)


class _Draft:
    def __init__(self, bench: Workbench, changes: Changes, fault: Fault | None) -> None:
        self._bench, self._changes, self._fault = bench, changes, fault
        self._launch = Launch(bench, changes.world)
        self._variables = environment_of(bench, self._launch, changes, fault)
        changed = {bench.inputs[number].node for number in changes.data}
        self._talk = Conversation(bench, self._launch, changed)
        values = [value for name, value in self._variables.items() if name not in _LISTS_OF_CODE]
        self._files = Files(bench, self._launch, changes, self._launch.arguments[1:] + values)
        self.notes: list[str] = []

    def foreign_messages(self) -> list[int]:
        """The changed ones that nothing in the export brings."""
        native = {*self._files.nodes.values(), *self._talk.nodes, self._talk.stdin_file}
        nodes = {number: self._bench.inputs[number].node for number in self._changes.data}
        return [n for n, at in nodes.items() if at not in native and at.name[:6] != "env://"]

    def write(self, folder: Path, patch: Path) -> None:
        self._files.needs_mounts |= bool(self._talk.foreign_hosts)
        self._files.write(folder / "files")
        feeder, redirection = self._write_streams(folder)
        prefixes = {} if self._files.needs_mounts else {path_pattern(self._files.named): "work"}
        values = {
            name: script.prefixed(value, {} if name in _LISTS_OF_CODE else prefixes)
            for name, value in self._variables.items()
        } | self._write_checker(folder)
        arguments = [script.prefixed(each, prefixes) for each in self._launch.arguments[1:]]
        isolation = self._write_isolation(folder)
        command = [*feeder, *isolation] if self._talk.is_one_pipe else [*isolation, *feeder]
        command += ["env -i", *script.assignments(values)]
        command.append(" ".join(['"$@" "$program"', *arguments, *redirection]))
        directory = None if isolation else self._launch.directory
        (folder / "run.sh").write_text(script.script(self._launch.program, directory, command))
        (folder / "run.sh").chmod(0o755)
        self._write_finding(folder / "finding.txt", patch)

    def _write_streams(self, folder: Path) -> tuple[list[str], list[str]]:
        """Returns what comes before the command, and after it."""
        talk, files = self._talk, self._files
        redirection = [] if STDIN in talk.peers else ["</dev/null"]
        if (node := talk.stdin_file) and node.channel:
            files.write_file(folder / "stdin", node, node.channel.path)
            redirection = ['<"$here/stdin"']
        if talk.is_one_pipe:
            sent = b"".join(files.data(step.message) for step in talk.steps if step.message)
            if not sent:
                return [], redirection or ["</dev/null"]
            (folder / "stdin").write_bytes(sent)
            return ['cat "$here/stdin" |'], []
        if not self._fault or self._fault.signal:
            talk.add_signals()
        self._write_conversation(folder)
        return ['python3 -I "$here/peer.py" "$here/conversation.json"'], redirection

    def _write_conversation(self, folder: Path) -> None:
        talk, files, steps = self._talk, self._files, []
        (folder / "messages").mkdir()
        for number, (_, fields, message) in enumerate(talk.steps, 1):
            step = dict(fields)
            if message:
                step["file"], data = f"messages/{number:04}", files.data(message)
                (folder / step["file"]).write_bytes(data)
                # As in DNS, whose replies start with the random id of their request.
                if data[:2].hex() in (requests := step.pop("requests", [])):
                    step["id_of_request"] = requests.index(data[:2].hex())
            steps.append(json.dumps(step))
        if window := files.data(talk.window) if isinstance(talk.window, Message) else talk.window:
            talk.peers[TERMINAL]["window"] = struct.unpack_from("<4H", window.ljust(8, b"\0"))
        peers = [f"{json.dumps(name)}: {json.dumps(peer)}" for name, peer in talk.peers.items()]
        listed = [",\n    ".join(rows) for rows in (peers, steps)]
        (folder / "conversation.json").write_text(
            '{{\n  "peers": {{\n    {}\n  }},\n  "steps": [\n    {}\n  ]\n}}\n'.format(*listed)
        )
        shutil.copyfile(_TOOLS / "peer.py", folder / "peer.py")

    def _write_isolation(self, folder: Path) -> list[str]:
        if not self._files.needs_mounts:
            return []
        shutil.copyfile(_TOOLS / "isolate.py", folder / "isolate.py")
        self.notes.append(
            "run.sh needs namespaces, to show the program its files or peers in place"
        )
        options = [("directory", self._launch.directory)]
        options += [("cover", place) for place in self._files.places]
        options += [("hide", path) for path in self._files.absent]
        options += [("host", host) for host in self._talk.foreign_hosts]
        words = [f"--{name} {script.quoted(value)}" for name, value in options]
        return ['python3 -I "$here/isolate.py" "$here/files"', *words, "--"]

    def _write_checker(self, folder: Path) -> dict[str, str]:
        """Returns the quoted variable that loads its copy."""
        for binary in self._bench.recording.manifest.binaries:
            preloaded = self._variables.get("LD_PRELOAD", "")
            if Path(binary.path).name.startswith(CHECKER.name) and CHECKER.name in preloaded:
                (folder / CHECKER.name).write_bytes(content_of(binary))
                rest = re.sub(rf"[^: ]*{re.escape(CHECKER.name)}[^: ]*", "", preloaded)
                if self._fault and self._fault.is_checked:
                    self.notes.append(
                        "by itself the heap checker sees no plain load, and a store only later: "
                        "try run.sh valgrind"
                    )
                return {"LD_PRELOAD": f'"$here/{CHECKER.name}"' + script.quoted(rest) * bool(rest)}
        return {}

    def _write_finding(self, path: Path, patch: Path) -> None:
        launch, text = self._launch, []
        if self._fault:
            finding = Describer(self._bench).describe(patch, self._changes, self._fault)
            text = list(map(click.unstyle, lines(finding)))
        else:
            self.notes.append("the patch gives no fault when it is replayed")
        if self._fault and launch.patched is not launch.leader:
            self.notes.append("the fault is in a child process, so the exit status may not show it")
        path.write_text("\n".join([*text, *(f"note: {note}" for note in self.notes), ""]))
