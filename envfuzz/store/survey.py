"""out/survey/: what the machine's file system held around the files that the program used."""

import gzip
import hashlib
import json
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from envfuzz.errors import BadFileError
from envfuzz.store.out import write_whole

FOLDER = "survey"
VERSION = 1

_INDEX = "index.json.gz"
_STATUS_SIZE = 144


class SurveyedFile(NamedTuple):
    status: bytes
    """A struct stat."""
    is_new: bool
    """It was made or changed after the recording began."""
    link: str | None = None
    digest: str | None = None
    """Of its content, if that was copied."""


@dataclass
class Survey:
    """Its paths are absolute, and lead through no link."""

    files: dict[str, SurveyedFile] = field(default_factory=dict)
    listings: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each directory that was listed whole, the type of each name, as S_IFMT gives it."""
    contents: dict[str, bytes] = field(default_factory=dict)
    """By digest."""
    programs: list[str] = field(default_factory=list)
    """Those that the recording never started, and that were added for a later run."""

    def add_content(self, content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        self.contents[digest] = content
        return digest

    def encode(self) -> dict[Path, bytes]:
        """By place in out/. The index comes last, so that it never names a file not yet written."""
        files = {path: [each.status.hex(), *each[1:]] for path, each in self.files.items()}
        index = json.dumps(
            {
                "version": VERSION,
                "files": files,
                "listings": self.listings,
                "programs": self.programs,
            }
        )
        encoded = {Path(FOLDER, digest): content for digest, content in self.contents.items()}
        return encoded | {Path(FOLDER, _INDEX): gzip.compress(index.encode(), 1, mtime=0)}


def write_survey(out: Path, survey: Survey) -> None:
    for place, content in survey.encode().items():
        if place.name == _INDEX or not (out / place).exists():
            write_whole(out / place, content)


def read_survey(out: Path) -> Survey | None:
    """None if there is none, as in a folder that release 0.1.0 wrote."""
    folder = out / FOLDER
    if not (folder / _INDEX).exists():
        return None
    try:
        index = json.loads(gzip.decompress((folder / _INDEX).read_bytes()))
        if index["version"] > VERSION:
            raise BadFileError(f"{folder} is of version {index['version']}: upgrade env-fuzz")
        survey = Survey(listings=index["listings"], programs=index.get("programs", []))
        for path, (status, *rest) in index["files"].items():
            file = survey.files[path] = SurveyedFile(bytes.fromhex(status), *rest)
            if len(file.status) != _STATUS_SIZE:
                raise ValueError(path)
            if file.digest and file.digest not in survey.contents:
                content = (folder / Path(file.digest).name).read_bytes()
                if survey.add_content(content) != file.digest:
                    raise ValueError(f"the copy of {path} has changed")
        return survey
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
        raise BadFileError(
            f"{folder} is damaged ({error}): remove it, and this machine is surveyed again"
        ) from None
