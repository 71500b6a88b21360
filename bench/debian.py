"""Debian's source packages."""

import subprocess
from pathlib import Path


def fetch_source(folder: Path, package: str) -> Path:
    """From the system's archive, with lists of our own so that it needs no root."""

    def run(*command: str) -> str:
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=True
        ).stdout

    places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none"}
    places |= {"State::Lists": "lists", "Cache": "."}
    apt = ["apt-get", *(f"-oDir::{name}={folder / place}" for name, place in places.items())]
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    asked = ["indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main"]
    archives = run("apt-get", *asked, "Label: Debian", "Component: main")
    (folder / "sources.list").write_text("\n".join(sorted(set(archives.splitlines()))) + "\n")
    run(*apt, "update")
    run(*apt, "source", package)
    (source,) = filter(Path.is_dir, folder.glob(f"{package}-*"))
    return source
