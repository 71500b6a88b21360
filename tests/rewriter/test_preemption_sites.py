"""The preemption sites of an overlay, against objdump."""

import re
import subprocess
from pathlib import Path

import numpy as np
from driver import require

from rewriter.output.regions import SiteFlag
from rewriter.overlay import cached_overlay
from rewriter.passes.preemptions import SITE

LINE = re.compile(r"^ *([0-9a-f]+):\t(.*?) *(?:#.*)?$", re.MULTILINE)


def test_sites_are_the_calls_and_the_accesses_off_the_stack(tmp_path):
    program = Path(require("xz")).resolve()
    overlay = cached_overlay(program, syscalls=False, edges=True, cache=tmp_path)
    sites = np.frombuffer(overlay.preemption_sites, SITE)
    flags = dict(zip(sites["address"].tolist(), sites["flags"].tolist(), strict=True))
    command = [require("objdump"), "-d", "-j", ".text", "--no-show-raw-insn", program]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    lines = {int(address, 16): text for address, text in LINE.findall(listing)}

    def flags_of(pattern):
        found = [flags.get(at) for at, text in lines.items() if re.fullmatch(pattern, text)]
        assert len(found) > 20
        return found

    def have(found, flag):
        known = [each for each in found if each is not None]
        assert len(known) > 0.95 * len(found)
        return {bool(each & flag) for each in known}

    memory = r"(0x\w+)?\(%r(ip|ax|bx|di|12|13)\)"
    assert have(flags_of(r"call .*"), SiteFlag.CALLS) == {True}
    assert have(flags_of(rf"mov\w* +[%$]\w+,{memory}"), SiteFlag.WRITES) == {True}
    assert have(flags_of(rf"(mov|cmp)\w* +{memory},%\w+"), SiteFlag.WRITES) == {False}
    assert have(flags_of(rf"cmp\w* +\$\w+,{memory}"), SiteFlag.WRITES) == {False}
    assert set(flags_of(r"(lea .*|mov .*\(%rsp\).*|mov +%\w+,%\w+|.*%fs:0x28.*)")) == {None}
    assert (np.diff(sites["copy"].astype(np.int64)) >= 0).all()
    assert (np.diff(sites["copy"][sites["flags"] & SiteFlag.HAS_COPY != 0]) > 0).all()
