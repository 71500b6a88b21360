"""`pack`."""

from pathlib import Path

from envfuzz.cli.console import command
from envfuzz.messages import log


@command()
def pack(out: Path) -> int:
    """Copy the binaries that the recording needs into its folder.

    The folder then replays and fuzzes on a machine that lacks the program or has other versions.

    \b
    Example:
      env-fuzz pack && scp -r out other-machine:
    """
    from envfuzz.pack import pack as pack_folder
    from envfuzz.pack import user_tables

    copies = pack_folder(out)
    size = sum(path.stat().st_size for path in copies)
    log.info(f"{out} now holds every binary that it needs ({size / 1e6:.1f} MB)")
    if tables := user_tables():
        names = ", ".join(map(str, tables))
        log.info(f"tables are read from the working directory, so also take along {names}")
    return 0
