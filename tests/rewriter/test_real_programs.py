"""The system's own programs, instrumented, against their originals and against objdump."""

import re

import pytest

from rewriter import Rewrite

SHELL = """
f() { case $1 in [0-4]) echo low;; 7|8) return 3;; *) echo "${1//9/nine}";; esac; }
trap 'echo trapped' USR1; kill -USR1 $$
declare -A seen; for i in {0..99}; do seen[$(f $i)]=$?; done; echo ${#seen[@]}
[[ abc123 =~ ([0-9]+) ]] && echo $(( BASH_REMATCH[1] ** 3 )) | { read x; printf '%x\\n' $x; }
"""
SQL = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 5000)
select i, i * 7919 % 101 k, printf('%.2f', i / 7.0) s from n; create index by_k on t(k);
select k, count(*), max(s), json_group_array(i % 3) from t where s like '%5' group by k limit 9;
"""
KEY = "00112233445566778899aabbccddeeff"


def test_bash(shop):
    bash = shop.need("bash")
    assert shop.output(shop.instrumented(bash)[0], "-c", SHELL) == shop.output(bash, "-c", SHELL)


def test_sqlite(shop):
    sqlite = shop.need("sqlite3")
    library, report = shop.instrumented(shop.library(sqlite, "libsqlite3.so.0"))
    program, _ = shop.instrumented(sqlite)
    output, counters = shop.counters(program, stdin=SQL, LD_LIBRARY_PATH=library.parent)
    assert output == shop.output(sqlite, stdin=SQL)
    assert len(counters) - counters.count(0) > 4000
    assert report.placed >= 0.999 * report.wanted


@pytest.mark.parametrize("features", ["~0", "~0:0", "0:0"], ids=["native", "no AVX2", "generic"])
@pytest.mark.sweep
def test_libcrypto_with_its_tables_in_code(shop, features):
    openssl = shop.need("openssl")
    library, _ = shop.instrumented(shop.library(openssl, "libcrypto.so.3"))
    digests = [["dgst", f"-{name}"] for name in ("md5", "sha1", "sha256", "sha512", "sha3-256")]
    ciphers = [
        ["enc", "-a", f"-{name}", "-K", KEY * 2, "-iv", KEY]
        for name in ("aes-256-cbc", "aes-256-ctr", "camellia-256-cbc", "chacha20")
    ]
    options = {"stdin": "some text " * 999, "OPENSSL_ia32cap": features}
    for arguments in digests + ciphers:
        output = shop.output(openssl, *arguments, LD_LIBRARY_PATH=library.parent, **options)
        assert output == shop.output(openssl, *arguments, **options)


@pytest.mark.parametrize("soname", ["libc.so.6", "libm.so.6"])
@pytest.mark.sweep
def test_instruction_boundaries_agree_with_objdump(shop, soname):
    library = shop.library(shop.need("perl"), soname)
    listing = shop.output("objdump", "-d", "-j", ".text", "--insn-width=16", library)
    rows = re.findall(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)", listing, re.MULTILINE)
    theirs, padding = set(), set()
    for address, data, text in rows:
        at, size = int(address, 16), len(data.split())
        # objdump shows `fwait` and the x87 instruction after it as one.
        is_pair = data.startswith("9b") and size > 1
        theirs |= {(at, 1), (at + 1, size - 1)} if is_pair else {(at, size)}
        if re.search(r"nop|xchg +%ax,%ax|int3", text):
            padding.add((at, size))
    low, high = min(theirs)[0], max(theirs)[0]
    found = Rewrite(library).instructions()
    ours = {(it.address, it.size) for it in found if low <= it.address <= high}
    # objdump lists no instruction where a branch lands inside another, as past a `lock` prefix.
    targets = {int(target, 16) for target in re.findall(r"\tj\w+ +([0-9a-f]+) <", listing)}
    assert {at for at, _ in ours - theirs} <= targets - {at for at, _ in theirs}
    assert len(ours - padding) > 0.98 * len(theirs - padding)
