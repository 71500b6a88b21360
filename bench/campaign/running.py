"""Recording and fuzzing one program, and what is kept of the result."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path
from typing import Any, TypedDict

from bench.fuzzing import ENV_FUZZ


class Program(TypedDict):
    package: str
    script: str


class Fault(TypedDict):
    """Nothing here tells how to bring it about."""

    kind: str
    verdict: str
    id: str
    place: str
    """A hash of its innermost frame outside the C library. One error may have several callers."""


class Result(TypedDict):
    version: str
    runs: int
    edges: int
    faults: list[Fault]


def _fault(finding: dict[str, Any]) -> Fault:
    own = [(call["module"], call["offset"]) for call in finding["backtrace"] if not call["library"]]
    return {
        "kind": finding["kind"],
        "verdict": finding["native"],
        "id": finding["id"],
        "place": hashlib.sha256(ascii(own[:1]).encode()).hexdigest()[:8],
    }


def run_campaign(program: Program, folder: Path, seconds: int, processor: int) -> Result:
    """The folder keeps `out`, with the reproducers, and `log`."""
    shutil.rmtree(folder, ignore_errors=True)
    (work := folder / "work").mkdir(parents=True)
    environment = {"PATH": "/usr/bin:/usr/sbin", "HOME": str(work), "LANG": "C.UTF-8"}
    environment |= {"ENV_FUZZ": str(ENV_FUZZ), "XDG_CACHE_HOME": str(folder.parent / "cache")}

    def run(*command: str | Path) -> bytes:
        with (folder / "log").open("a") as log:
            done = subprocess.run(
                ["taskset", "-c", str(processor), *command],
                cwd=work,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        if done.returncode:
            raise ChildProcessError(f"status {done.returncode}: see {log.name}")
        return done.stdout

    version = run("dpkg-query", "-Wf", "${Version}", program["package"]).decode()
    functions = Path(__file__).with_name("recording.sh").read_text()
    run("bash", "-ec", functions + program["script"])
    run(ENV_FUZZ, "fuzz", "--verify", "--detect", "all", "--max-time", str(seconds))
    stats = json.loads((work / "out/stats.json").read_text())
    faults = map(_fault, json.loads(run(ENV_FUZZ, "triage", "--json"))["findings"])
    return {
        "version": version,
        "runs": stats["execs"],
        "edges": stats["edges"],
        "faults": list(faults),
    }
