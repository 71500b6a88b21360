"""Reading an input and publishing an output, so that a failure is one clear error."""

import os
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path

from rewriter.errors import FileAccessError


def read_input(path: Path) -> bytes:
    try:
        # Opening a FIFO would block, and a device may never end.
        if not stat.S_ISREG(path.stat().st_mode):
            raise FileAccessError(path, "it is not a regular file")
        return path.read_bytes()
    except OSError as error:
        raise FileAccessError(path, str(error.strerror)) from error


def publish(source: Path, output: Path, pieces: Iterable[tuple[int, bytes]], mode: int) -> None:
    """Write (offset, bytes) pieces so that `output` appears whole or not at all."""
    try:
        with tempfile.TemporaryDirectory(dir=output.parent, prefix=".rewriter-") as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as stream:
                for offset, data in pieces:
                    stream.seek(offset)
                    stream.write(data)
            draft.chmod(mode)
            os.replace(draft, output)
    except OSError as error:
        raise FileAccessError(source, f"writing {output} failed: {error.strerror}") from error
