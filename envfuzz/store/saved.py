"""A finding saved with its recording, as one zip file."""

import io
import json
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

from envfuzz.errors import BadFileError
from envfuzz.store.out import RECORDING

VERSION = 1
PATCH = "finding.patch"

_ABOUT = "finding.json"
_SIZE_LIMIT = 1 << 30


@dataclass(frozen=True)
class Places:
    directory: str
    """Where it was saved from. The binaries below that belong to the checkout."""
    from_file: str
    """The same, relative to the folder of the file."""
    binaries: list[str]
    """Those below that directory, relative to it."""


def encode_saved(places: Places, patch: bytes, capture: bytes) -> bytes:
    about = json.dumps({"version": VERSION} | asdict(places), indent=2).encode()
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in ((_ABOUT, about), (PATCH, patch), (RECORDING, capture)):
            archive.writestr(zipfile.ZipInfo(name), content)
    return data.getvalue()


def is_saved(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PK\3\4"


def unpack_saved(path: Path, folder: Path) -> Places:
    """Makes the folder an out/ that has the patch too."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > _SIZE_LIMIT:
                raise ValueError("it holds more than 1 GB")
            about = json.loads(archive.read(_ABOUT))
            if about["version"] > VERSION:
                raise BadFileError(f"{path} is of version {about['version']}: upgrade env-fuzz")
            for name in (PATCH, RECORDING):
                (folder / name).write_bytes(archive.read(name))
            return Places(
                str(about["directory"]), str(about["from_file"]), [*map(str, about["binaries"])]
            )
    except (zipfile.BadZipFile, ValueError, LookupError, TypeError) as error:
        raise BadFileError(
            f"cannot read the saved finding {path}: it is damaged ({error})"
        ) from None
