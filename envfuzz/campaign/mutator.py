"""The processes that run the user's custom mutator, one for each job."""

import contextlib
import os
import subprocess
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.campaign.options import MutatorHost
from envfuzz.engine import NATIVE, layout, lifeline
from envfuzz.engine.binaries import NotAProgramError, read_elf
from envfuzz.engine.runtime import signal_name
from envfuzz.errors import BadFileError, EnvfuzzError
from envfuzz.messages import log
from rewriter.elf.linking import dynamic_names

_CALLED = {"init", "deinit", "fuzz", "post_process"}
_CALLED |= {"havoc_mutation", "havoc_mutation_probability"}
_DEINIT_SECONDS = 1


def library_host(caller: Caller, library: Path) -> MutatorHost:
    """For a library with AFL++'s interface."""
    try:
        names = dynamic_names(read_elf(library), defined=True)
    except (NotAProgramError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not a shared library"
        raise BadFileError(f"cannot load the mutator {library}: {cause}") from None
    offered = {name for name in names if name.startswith("afl_custom_")}
    if unused := sorted(offered - {f"afl_custom_{name}" for name in _CALLED}):
        log.warning(f"env-fuzz does not call {', '.join(unused)} of {library}")
    command = [str(NATIVE / "envfuzz-mutator"), str(caller.absolute(library))]
    return MutatorHost(library, command, caller.environment)


class CustomMutator:
    """It runs natively, with the user's rights, and ends with the stack."""

    def __init__(
        self, host: MutatorHost, jobs: int, seed: int, stack: contextlib.ExitStack
    ) -> None:
        self._library = host.name
        self.fd = os.memfd_create("envfuzz-mutator")
        stack.callback(os.close, self.fd)
        os.ftruncate(self.fd, jobs * layout.EXCHANGE_SIZE)
        self._hosts = [self._start(host, job, seed + job, stack) for job in range(jobs)]

    def _start(
        self, host: MutatorHost, job: int, seed: int, stack: contextlib.ExitStack
    ) -> subprocess.Popen[bytes]:
        ours, theirs = os.pipe()
        numbers = f"{seed % 2**32},{self.fd},{job * layout.EXCHANGE_SIZE},{theirs}"
        with open(ours, "rb") as ready:
            with open(theirs, "wb"):
                process = stack.enter_context(
                    lifeline.started(
                        host.command,
                        pass_fds=[self.fd, theirs],
                        env={**host.environment, "ENVFUZZ_DRIVER_MUTATE": numbers},
                        stdin=subprocess.DEVNULL,
                        start_new_session=True,
                    )
                )
            if problem := os.fsdecode(ready.read()):
                raise BadFileError(f"cannot load the mutator {self._library}: {problem}")
        stack.callback(_end, process)
        return process

    def check(self) -> None:
        for status in (host.poll() for host in self._hosts):
            if status is not None:
                ending = (
                    f"died of {signal_name(-status)}" if status < 0 else f"exited with {status}"
                )
                raise EnvfuzzError(
                    f"the mutator {self._library} {ending}. All that was found is kept"
                )


def _end(host: subprocess.Popen[bytes]) -> None:
    host.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        host.wait(_DEINIT_SECONDS)
