"""What the rewriter raises. `str()` of each is one line that names the file and the cause."""

from pathlib import Path


class RewriteError(Exception):
    """A file could not be rewritten. No output is left behind."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"cannot rewrite {self.path}: {self.cause}"


class FileAccessError(RewriteError):
    """The input cannot be read, or the output cannot be written."""


class UnsupportedFileError(RewriteError):
    """The file is sound, but not an x86-64 program or library that can be patched."""


class CorruptFileError(RewriteError):
    """The file is cut short, or its headers contradict one another."""


class AlreadyRewrittenError(RewriteError):
    """The file is an output of the rewriter."""


class AssemblyError(ValueError):
    """The source of a `Template` does not assemble, or its names are bound wrongly."""


class RuleError(ValueError):
    """A match or a patch makes no sense, or has a form that is not supported."""
