"""A folder that lies elsewhere now than where it was recorded. The program sees the old paths."""

from pathlib import Path
from typing import NamedTuple


class Checkout(NamedTuple):
    old: Path = Path("/")
    new: Path = Path("/")

    def location(self, path: str) -> str:
        """Where to read a file of the world. Any folder stands in for a parent that is gone."""
        if self.old == self.new:
            return path
        if Path(path).is_relative_to(self.old):
            return str(self.new / Path(path).relative_to(self.old))
        return str(self.new) if self.old.is_relative_to(path) and not Path(path).is_dir() else path

    def name(self, location: Path) -> str:
        """The reverse."""
        is_inside = location.is_relative_to(self.new)
        return str(self.old / location.relative_to(self.new) if is_inside else location)


IN_PLACE = Checkout()
