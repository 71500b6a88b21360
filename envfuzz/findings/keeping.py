"""The findings in out/: one file for each fault, with the best patch that gives it.

That is the smallest of those with the best native verdict.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from envfuzz.errors import BadFileError, ReplayError
from envfuzz.findings.buckets import Signature
from envfuzz.findings.examining import timeout_for
from envfuzz.findings.fault import Fault
from envfuzz.findings.session import Session
from envfuzz.findings.sizes import size_of
from envfuzz.messages import log
from envfuzz.store.out import write_whole
from envfuzz.store.verdicts import CONFIRMED, NOT_VERIFIED, UNTRIED, Verdict, stored_verdict
from envfuzz.world.inputs import Changes

Verify = Callable[[Changes, Fault | None], Verdict]

# How many further patches of one fault a campaign runs natively.
_NATIVE_TRIES = 3


@dataclass
class _Bucket:
    path: Path
    signatures: list[Signature]
    """That of its file is first."""
    tries_left: int = _NATIVE_TRIES


class Keeper:
    def __init__(self, session: Session, verify: Verify | None) -> None:
        self._session, self._out, self._verify = session, session.out, verify
        self._buckets: list[_Bucket] = []
        self._earlier = session.out.all_findings()
        """Files whose fault is known only by the id in their name."""

    def wants(self, fault: Fault, changes: Changes) -> bool:
        """Whether `keep` might write it."""
        bucket = self._find(fault)
        return not bucket or self._is_candidate(fault, changes, bucket)

    def keep(self, fault: Fault, changes: Changes) -> None:
        signature, inputs = fault.signature, self._session.inputs
        name = f"{fault.label}_{signature.id}_m{inputs.first_message(changes)}.patch"
        path, data = (
            self._out.path / fault.folder / name,
            inputs.to_patch(changes, fault.summary).encode(),
        )
        bucket = self._find(fault)
        if not bucket:
            write_whole(path, data)
            self._buckets.append(_Bucket(path, [signature]))
            log.info(f"found {path}")
            self._announce(path, self._verify(changes, fault) if self._verify else None)
        elif self._is_candidate(fault, changes, bucket) and self._wins(fault, changes, bucket):
            # At every moment the fault has exactly one whole file.
            before = stored_verdict(self._out, bucket.path)
            write_whole(bucket.path, data)
            if path != bucket.path:
                bucket.path.replace(path)
                log.info(f"{bucket.path.name} is now {path}, with a better patch")
            after = stored_verdict(self._out, path)
            self._announce(path, after if after.native != before.native else None)
            bucket.path = path
            bucket.signatures = list(dict.fromkeys([signature, *bucket.signatures]))
        elif signature not in bucket.signatures:
            bucket.signatures.append(signature)

    def verify_rest(self) -> None:
        """Gives a verdict to each saved finding that has none."""
        for path in self._out.all_findings():
            if self._verify and stored_verdict(self._out, path) == NOT_VERIFIED:
                with contextlib.suppress(BadFileError):
                    self._announce(path, self._verify(self._session.inputs.load(path), None))

    @staticmethod
    def _announce(path: Path, verdict: Verdict | None) -> None:
        if verdict and verdict != NOT_VERIFIED:
            log.info(
                f"{path.name} is {'slow' if verdict.is_slow else verdict.native}: {verdict.reason}"
            )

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
                fault = self._session.examiner.examine(
                    self._session.inputs.load(path), timeout_for(path)
                )
                if isinstance(fault, Fault):
                    self._buckets.append(_Bucket(path, [fault.signature]))

    def _is_candidate(self, fault: Fault, changes: Changes, bucket: _Bucket) -> bool:
        """A verified patch is replaced only by another verified one."""
        saved = stored_verdict(self._out, bucket.path)
        if saved == NOT_VERIFIED:
            return self._is_smaller(fault.signature, changes, bucket)
        if not self._verify or not bucket.tries_left:
            return False
        if saved.native == CONFIRMED:
            return not fault.is_timeout and self._is_smaller(fault.signature, changes, bucket)
        return True

    def _wins(self, fault: Fault, changes: Changes, bucket: _Bucket) -> bool:
        if not self._verify:
            return True
        bucket.tries_left = max(bucket.tries_left - 1, 0)
        saved, new = stored_verdict(self._out, bucket.path), self._verify(changes, fault)
        if new == NOT_VERIFIED != saved:
            return False
        if new.native == saved.native or saved == NOT_VERIFIED:
            return self._is_smaller(fault.signature, changes, bucket)
        # A patch that ran natively is preferred to an untried one.
        return new.native == CONFIRMED or saved.native == UNTRIED

    def _is_smaller(self, signature: Signature, changes: Changes, bucket: _Bucket) -> bool:
        """The file is read anew, since the user may have minimised or removed it."""
        inputs = self._session.inputs
        try:
            saved = inputs.load(bucket.path)
        except BadFileError:
            return True
        sizes = [size_of(each, inputs, self._session.recording.log) for each in (changes, saved)]
        return (signature.vagueness, sizes[0]) < (bucket.signatures[0].vagueness, sizes[1])
