"""`pack`."""

from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.cli.console import command
from envfuzz.messages import log


@command()
def pack(caller: Caller, out: Path) -> int:
    """Copy the binaries that the recording needs into its folder.

    The folder then replays and fuzzes on a machine that lacks the program or has other versions.

    \b
    Example:
      env-fuzz pack && scp -r out other-machine:
    """
    from envfuzz.engine.tables import user_tables
    from envfuzz.record.pack import pack as pack_folder

    copies = pack_folder(caller, out)
    size = sum(path.stat().st_size for path in copies)
    log.info(f"{out} now holds every binary that it needs ({size / 1e6:.1f} MB)")
    if tables := user_tables(caller.directory):
        names = ", ".join(tables)
        log.info(f"tables are read from the working directory, so also take along {names}")
    return 0
