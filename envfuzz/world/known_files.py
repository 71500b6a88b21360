"""Putting a process's tree of directories into a plan, over the survey's."""

import os
import posixpath
import stat
from collections import defaultdict
from collections.abc import Mapping

from envfuzz.engine import layout
from envfuzz.engine.plan import Plan
from envfuzz.store.survey import Survey
from envfuzz.world.channels import read_status
from envfuzz.world.status import with_more_links
from envfuzz.world.tree import MISSING, TARGET, File, Version


class KnownFiles:
    """Each method returns the address of a struct known_file. All worlds share the survey's."""

    def __init__(self, plan: Plan, survey: Survey, binaries: Mapping[str, int]) -> None:
        self._plan, self._survey, self._binaries = plan, survey, binaries
        self._added: dict[File | str | int, int] = {}
        self._contents: dict[str, int] = {}
        self._described: dict[str, set[str]] = defaultdict(set)
        for path in survey.files:
            directory, name = posixpath.split(path)
            self._described[directory] |= {name} - {""}

    def add(self, file: File) -> int:
        if file not in self._added:
            # A directory that has been moved into what was its own child is met again here.
            self._added[file] = self._of_type(stat.S_IFDIR)
            self._added[file] = self._plan.add(layout.KnownFile.pack(**self._fields(file)))
        return self._added[file]

    def _fields(self, file: File) -> layout.KnownFileFields:
        plan, surveyed = self._plan, self._survey.files.get(file.path or "")
        kind = file.type or stat.S_IFREG
        fields: layout.KnownFileFields = {"type": kind, "inode": file.inode, "flags": file.flags}
        if file.path and surveyed and stat.S_IFMT(read_status(surveyed.status).mode) == kind:
            is_same = not file.status or read_status(file.status) == read_status(surveyed.status)
            fields |= self._surveyed_fields(file.path) if is_same else {}
        if file.status:
            fields["status"] = plan.add(with_more_links(file.status, -file.links_made))
        if file.text is not None:
            fields |= {"content": plan.add_string(file.text), "size": len(os.fsencode(file.text))}
        if kind == stat.S_IFLNK and TARGET in file.versions:
            target = file.versions[TARGET][-1].file
            fields["target"] = self.add(target) if isinstance(target, File) else 0
        if kind == stat.S_IFDIR:
            rows = [
                self._entry(name, version)
                for name in sorted(file.versions, key=os.fsencode)
                for version in file.versions[name]
            ]
            fields |= {"entries": plan.add_all(rows), "entry_count": len(rows)}
            if file.listed_at:
                fields["flags"] = file.flags | layout.KNOWN_LISTED
            elif file.path:
                fields["surveyed"] = self._surveyed(file.path, kind)
        return fields | {"node": file.node.number if file.node else layout.NO_NODE}

    def _entry(self, name: str, version: Version) -> bytes:
        file = version.file
        if isinstance(file, File) and file.is_assumed and file.path not in self._survey.files:
            file = MISSING
        return layout.KnownEntry.pack(
            name=self._plan.add_string(name),
            file=self.add(file) if isinstance(file, File) else 0,
            error=0 if isinstance(file, File) else file,
            since=version.since,
            is_own=version.is_own,
        )

    def _of_type(self, kind: int) -> int:
        if kind not in self._added:
            self._added[kind] = self._plan.add(
                layout.KnownFile.pack(type=kind, node=layout.NO_NODE)
            )
        return self._added[kind]

    def _surveyed_fields(self, path: str) -> layout.KnownFileFields:
        file, plan = self._survey.files[path], self._plan
        fields: layout.KnownFileFields = {"status": plan.add(file.status)}
        fields["binary"] = self._binaries.get(path, 0)
        if file.link:
            fields |= {"content": plan.add_string(file.link), "size": len(os.fsencode(file.link))}
        elif file.digest:
            content = self._survey.contents[file.digest]
            if file.digest not in self._contents:
                self._contents[file.digest] = plan.add(content)
            fields |= {"content": self._contents[file.digest], "size": len(content)}
        return fields

    def _surveyed(self, path: str, kind: int) -> int:
        if path not in self._survey.files:
            return self._of_type(kind)
        if path not in self._added:
            fields = self._surveyed_fields(path) | {"node": layout.NO_NODE}
            fields["type"] = stat.S_IFMT(read_status(self._survey.files[path].status).mode)
            types = dict.fromkeys(self._described.get(path, ()), 0) | self._survey.listings.get(
                path, {}
            )
            prefix, pack, add_string = (
                path.rstrip("/") + "/",
                layout.KnownEntry.pack,
                self._plan.add_string,
            )
            rows = [
                pack(name=add_string(name), file=self._surveyed(prefix + name, types[name]))
                for name in sorted(types, key=os.fsencode)
            ]
            fields |= {"entries": self._plan.add_all(rows), "entry_count": len(rows)}
            fields["flags"] = layout.KNOWN_LISTED * (path in self._survey.listings)
            self._added[path] = self._plan.add(layout.KnownFile.pack(**fields))
        return self._added[path]
