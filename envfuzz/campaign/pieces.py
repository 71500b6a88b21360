"""Putting together the reports that a campaign's processes send in pieces."""

import io
from collections.abc import Iterable, Iterator

from envfuzz.engine import layout
from envfuzz.engine.runtime import Report, read_reports


def whole_reports(pieces: Iterable[Report]) -> Iterator[Report]:
    """What a killed process left unfinished is dropped."""
    unfinished: dict[int, bytearray] = {}
    for piece in pieces:
        if piece.kind != layout.REPORT_PIECE:
            yield piece
            continue
        data = unfinished.setdefault(piece.world, bytearray())
        data += piece.body
        if len(data) >= layout.Report.size + layout.Report.unpack(data)["size"]:
            yield from read_reports(io.BytesIO(unfinished.pop(piece.world)))
