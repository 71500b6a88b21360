"""The findings in out/: one file for each fault, with the smallest patch that gives it."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from envfuzz.errors import BadFileError, ReplayError
from envfuzz.inputs import Changes, Inputs
from envfuzz.messages import log
from envfuzz.out import FINDING_KINDS, Out, write_whole
from envfuzz.recording.events import Log
from envfuzz.triage.buckets import Signature
from envfuzz.triage.faults import Examiner, Fault
from envfuzz.triage.sizes import size_of


@dataclass
class _Bucket:
    path: Path
    signatures: list[Signature]
    """That of its file is first."""


class Keeper:
    def __init__(self, out: Out, inputs: Inputs, events: Log, examiner: Examiner) -> None:
        self._out, self._inputs, self._events, self._examiner = out, inputs, events, examiner
        self._buckets: list[_Bucket] = []
        self._earlier = [path for kind in FINDING_KINDS for path in out.findings(kind)]
        """Files whose fault is known only by the id in their name."""

    def wants(self, fault: Fault, changes: Changes) -> bool:
        """Whether `keep` would write it."""
        bucket = self._find(fault)
        return not bucket or self._is_better(fault.signature, changes, bucket)

    def keep(self, fault: Fault, changes: Changes) -> None:
        signature = fault.signature
        name = f"{fault.label}_{signature.id}_m{self._inputs.first_message(changes)}.patch"
        path, data = self._out.path / fault.folder / name, self._inputs.to_patch(changes).encode()
        bucket = self._find(fault)
        if not bucket:
            write_whole(path, data)
            self._buckets.append(_Bucket(path, [signature]))
            log.info(f"found {path}")
        elif self._is_better(signature, changes, bucket):
            # At every moment the fault has exactly one whole file.
            write_whole(bucket.path, data)
            if path != bucket.path:
                bucket.path.replace(path)
                log.info(f"{bucket.path.name} is now {path}, with a better patch")
            bucket.path = path
            bucket.signatures = list(dict.fromkeys([signature, *bucket.signatures]))
        elif signature not in bucket.signatures:
            bucket.signatures.append(signature)

    def _find(self, fault: Fault) -> _Bucket | None:
        signature = fault.signature
        for path in self._earlier:
            if f"_{signature.id}_" in path.name:
                self._earlier.remove(path)
                self._buckets.append(_Bucket(path, [signature]))
                break
        bucket = next((each for each in self._buckets if signature in each.signatures), None)
        if not bucket and fault.signal:
            self._examine_earlier()
        return bucket or next((b for b in self._buckets if signature.joins(b.signatures)), None)

    def _examine_earlier(self) -> None:
        """A smashed stack has several signatures, and a name tells only one. Hangs have one."""
        for path in [path for path in self._earlier if path.parent.name != "hang"]:
            self._earlier.remove(path)
            with contextlib.suppress(BadFileError, ReplayError):
                if isinstance(fault := self._examiner.examine(self._inputs.load(path)), Fault):
                    self._buckets.append(_Bucket(path, [fault.signature]))

    def _is_better(self, signature: Signature, changes: Changes, bucket: _Bucket) -> bool:
        """The file is read anew, since the user may have minimised or removed it."""
        try:
            saved = self._inputs.load(bucket.path)
        except BadFileError:
            return True
        sizes = [size_of(each, self._inputs, self._events) for each in (changes, saved)]
        return (signature.vagueness, sizes[0]) < (bucket.signatures[0].vagueness, sizes[1])
