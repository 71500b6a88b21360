"""One round, as a task on a Dask worker. It leaves nothing behind but cached rewrites."""

import contextlib
import json
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from distributed import Event, get_worker

from envfuzz import __version__
from envfuzz.campaign.options import FuzzOptions
from envfuzz.integrations.cluster.transfer import OUT, Files, RoundResult
from envfuzz.store.out import FINDING_KINDS, Out

_TICK_SECONDS = 0.25


def run_round(
    version: str, campaign: str, number: int, options: FuzzOptions, *files: Files
) -> RoundResult:
    """`campaign` names both the event that stops the round and the topic for its progress."""
    if version != __version__:
        return RoundResult(error=f"it has env-fuzz {__version__}, and this is {version}")
    with tempfile.TemporaryDirectory(prefix="envfuzz-", dir=get_worker().local_directory) as name:
        folder, out = Path(name), Out(Path(name, OUT))
        for each in files:
            for place, content in each.contents.items():
                (folder / place).parent.mkdir(parents=True, exist_ok=True)
                (folder / place).write_bytes(content)
        given = set(out.queue())
        ending = _fuzz(folder, campaign, number, options)
        new = [path for path in out.queue() if path not in given]
        new += [path for kind in FINDING_KINDS for path in out.findings(kind)]
        return RoundResult(
            json.loads(out.stats.read_bytes()) if out.stats.exists() else {},
            {str(path.relative_to(out.path)): path.read_bytes() for path in new},
            ending.warnings,
            ending.stopped_on_crash,
            ending.error,
        )


def _fuzz(folder: Path, campaign: str, number: int, options: FuzzOptions) -> RoundResult:
    """In a process of its own, since a task can neither be interrupted nor change directory."""
    (folder / "options").write_bytes(pickle.dumps(options))
    stop, stats, sent = Event(campaign), Out(folder / OUT).stats, b""
    with subprocess.Popen(
        [sys.executable, "-m", f"{__package__}.round", "options", "ending"],
        cwd=folder,
        stdin=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        while process.poll() is None and not stop.is_set():
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_TICK_SECONDS)
            if stats.exists() and (latest := stats.read_bytes()) != sent:
                get_worker().log_event(campaign, [number, latest.decode()])
                sent = latest
    if process.returncode:
        return RoundResult(error=f"its round ended with status {process.returncode}: see its log")
    ending: RoundResult = pickle.loads((folder / "ending").read_bytes())
    return ending
