"""Writes docs/syscalls.md from tab/syscall.tab. With --check, fails if the page is stale."""

import argparse
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
TABLE, PAGE = "tab/syscall.tab", "docs/syscalls.md"
WIDTH = 100

INTRODUCTION = f"""\
# Syscalls

This is how the [model of the kernel](model.md) answers each syscall
once a run has left its recording. `.ci/syscall_table.py` writes this page from
[`{TABLE}`](tables.md#syscalltab), so edit the table and then run the script."""

# For each treatment: a heading, and what it means.
SECTIONS = {
    "model": (
        "Modelled",
        "A handler answers. The run is still [inconclusive](glossary.md) if the call needs "
        "something that the world lacks, such as the content of a file.",
    ),
    "partly": (
        "Partly modelled",
        "A handler answers the common uses. Other uses get a recorded answer or an error that some "
        "kernel gives, or are inconclusive. See also [the limits](limits.md#what-the-model-lacks).",
    ),
    "recall": (
        "Inconclusive unless recorded",
        "There is no handler. The call gets the answer that the recording has for the same "
        "arguments. If it has none, the run is inconclusive.",
    ),
    "declined": (
        "Declined",
        "The call fails with `ENOSYS`, also while recording, as on a kernel that lacks it. "
        "So does any call that is not on this page.",
    ),
}


class Row(NamedTuple):
    name: str
    treatment: str
    missing: str
    """The comment at the end of the row."""


def read_rows() -> list[Row]:
    """envfuzz's own reader drops comments, and does not tell `partly` from `model`."""
    rows = []
    for number, line in enumerate((ROOT / TABLE).read_text().splitlines(), 1):
        fields, _, comment = line.partition("#")
        words = fields.lower().split()
        if not words or words[0] == "size":
            continue
        if len(words) < 4 or words[2] not in SECTIONS:
            sys.exit(f"{TABLE}:{number}: a row needs one of the treatments {', '.join(SECTIONS)}")
        rows.append(Row(words[1], words[2], comment.strip()))
    return sorted(rows)


def fill(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False)


def list_calls(rows: list[Row]) -> list[str]:
    """A table of those with a comment, one line for each comment, and a paragraph of the rest."""
    names: dict[str, list[str]] = {}
    for row in rows:
        names.setdefault(row.missing, []).append(f"`{row.name}`")
    rest = names.pop("", [])
    lines = ["| Calls | What is missing |", "|---|---|"]
    for missing, calls in names.items():
        cell = missing.replace("|", r"\|")
        lines.append(f"| {', '.join(calls)} | {cell} |")
    return ["\n".join(lines)] * bool(names) + [fill(", ".join(rest))] * bool(rest)


def render(rows: list[Row]) -> str:
    summary, sections = ["| Treatment | In the table | Calls |", "|---|---|---|"], []
    for treatment, (heading, meaning) in SECTIONS.items():
        chosen = [row for row in rows if row.treatment == treatment]
        anchor = heading.lower().replace(" ", "-")
        summary.append(f"| [{heading}](#{anchor}) | `{treatment}` | {len(chosen)} |")
        sections += [f"## {heading}", fill(meaning), *list_calls(chosen)]
    return "\n\n".join([INTRODUCTION, "\n".join(summary), *sections]) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="compare, and write nothing")
    is_check = parser.parse_args().check
    page, text = ROOT / PAGE, render(read_rows())
    if not is_check:
        page.write_text(text)
    elif not page.exists() or page.read_text() != text:
        sys.exit(f"{PAGE} does not match {TABLE}: run python3 .ci/syscall_table.py")


if __name__ == "__main__":
    main()
