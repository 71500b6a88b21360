"""What envfuzz raises. `str()` of each names the cause, and is fit to show to the user."""


class EnvfuzzError(Exception):
    """A command could not do its job."""


class CannotStartError(EnvfuzzError):
    """The program to record does not start."""


class BadFileError(EnvfuzzError):
    """A recording, patch or table is missing, damaged, too new or made for something else."""


class ReplayError(EnvfuzzError):
    """The program left the recording, or the runtime failed."""


class BusyError(EnvfuzzError):
    """Another command is using the folder."""


class SandboxError(EnvfuzzError):
    """No sandbox can start here, so nothing was run."""
