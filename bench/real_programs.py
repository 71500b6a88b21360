"""Run large programs on real work, plain and with every ELF file that they load instrumented."""

import argparse
import difflib
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench.isolation import require_root, run_isolated
from rewriter import instrument

_TIMEOUT = 1800
_PROGRAMS = Path("/usr/bin")
_PYTHON_TESTS = """
    array ast asyncgen base64 bigmem binascii bisect bool builtin bytes call class cmath codecs
    collections compile complex contextlib copy coroutines csv ctypes dataclasses datetime decimal
    deque descr dict dis enum exceptions faulthandler fcntl float format fractions fstring
    functools gc generators grammar gzip hash hashlib heapq int io iter itertools json list long
    marshal math memoryview mmap operator ordered_dict os patma pickle posix queue random range re
    select set signal sort statistics struct super syntax sys sys_settrace thread threading time
    tokenize traceback tuple types typing unicode unicodedata weakref xml_etree zlib
"""
_VIM_SCRIPT = r"""
    -c 'syntax on' -c 'e /usr/include/stdio.h | set noro' -c 'normal gg=G'
    -c '%s/\<\(\w\+\)_t\>/\U\1/g' -c 'g/^$/d' -c 'sort u' -c 'undo | redo'
    -c 'call append(0, map(range(1, 99), {_, n -> synIDattr(synID(n, 5, 1), "name")}))'
    -c 'w! out' -c 'q!'
"""


class Workload(NamedTuple):
    program: str
    script: str


WORKLOADS = {
    "bash": Workload(
        "bash",
        r"""bash -c 'for f in /usr/bin/*; do read -rN 11 h < "$f"; case $h in "#!/bin/"*sh*)
            bash -n "$f"; echo "${f##*/} $?";; esac; done 2>&1; bash /usr/bin/ldd --version
            declare -A s; for ((i = 0; i < 50000; i++)); do s[$((i * i % 997))]+=x; done
            echo ${#s[@]}; coproc cat; echo hi >&${COPROC[1]}; read x <&${COPROC[0]}; echo $x'""",
    ),
    "perl": Workload(
        "perl",
        r"""pod2man --date=x "$(perl -MMath::BigFloat -e 'print $INC{"Math/BigFloat.pm"}')" | cksum
        perl -MMath::BigFloat -MData::Dumper -Mthreads -e 'print Math::BigFloat->bpi(300), "\n";
            print threads->create(sub { eval { die "x\n" }; Dumper([$@, sort 1..20]) })->join'""",
    ),
    "python3": Workload(
        "python3",
        f"python3 -m test -j1 {' '.join(f'test_{name}' for name in _PYTHON_TESTS.split())}"
        " >log 2>&1; status=$?; sed -n '/^== Tests result/,$p' log | grep -v duration"
        "; exit $status",
    ),
    "sqlite3": Workload(
        "sqlite3",
        """sqlite3 db 'create virtual table docs using fts5(body);
            insert into docs select cast(data as text) from fsdir("/usr/include/linux") where data;
            insert into docs select cast(data as text) from fsdir("/usr/include/net") order by name;
            create table t as select value v, value * 7919 % 1009 k from generate_series(1, 200000);
            create index by_k on t(k); delete from t where v % 3 = 0; vacuum;
            select count(*) from docs where docs match "struct NOT ioctl";
            select k, sum(v) over (order by k, v rows 5 preceding) from t limit 500;
            pragma integrity_check' && sqlite3 db .dump | cksum""",
    ),
    "vim": Workload(
        "vim", f"vim -N -n -u NONE -i NONE -es {' '.join(_VIM_SCRIPT.split())}; cat out"
    ),
    "gdb": Workload(
        "gdb",
        r"""echo 'struct p {int x; char *s;};
            int f(struct p p, int n) {return n ? f(p, n - 1) : p.x;}
            int main(void) {return f((struct p){3, "hi"}, 4);}' > t.c && gcc -g -static t.c -o t
        gdb -nx -batch -ex 'break f if n == 0' -ex run -ex 'bt full' -ex 'ptype p' -ex 'p nothing' \
            -ex 'disassemble main' -ex 'p f(p, 1)' -ex 'python print(gdb.parse_and_eval("p.x"))' \
            -ex finish -ex 'info functions ^f$' t 2>&1""",
    ),
    "openssl": Workload(
        "openssl",
        r"""for kind in 'rsa:2048' 'ec -pkeyopt ec_paramgen_curve:P-256' ed25519; do
            openssl req -x509 -newkey $kind -nodes -keyout key -out cert -subj /CN=x 2>/dev/null
            openssl verify -CAfile cert cert
            openssl s_server -quiet -key key -cert cert -accept 127.0.0.1:4433 \
                -naccept 1 -rev 2>log &
            until ss -ltn | grep -q 4433; do sleep 0.1; done
            printf 'hello\nCLOSE\n' | openssl s_client -quiet -connect 127.0.0.1:4433 2>/dev/null
            wait
        done
        for digest in $(openssl list -1 -digest-commands); do
            openssl $digest /usr/include/stdio.h 2>/dev/null; done
        for cipher in $(openssl list -1 -cipher-commands); do openssl $cipher -k secret -nosalt \
            -pbkdf2 -in /usr/include/stdio.h 2>/dev/null | cksum; done""",
    ),
    "gofmt": Workload(
        "gofmt", 'gofmt -s -r "a[b:len(a)] -> a[b:]" "$(go env GOROOT)/src/go/" | cksum'
    ),
}


def loaded_files(program: Path) -> list[Path]:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return [path.resolve() for path in (program, *map(Path, re.findall(r"(/\S+) \(0x", listing)))]


def check(workload: Workload, copies: dict[Path, Path], scratch: Path) -> bool:
    files = loaded_files(_PROGRAMS / workload.program)
    for file in files:
        if file not in copies:
            copies[file] = scratch / str(len(copies))
            instrument(file, copies[file], syscalls=True, edges=True)
    command = ["sh", "-c", workload.script]
    expected = run_isolated(command, {}, _TIMEOUT)
    found = run_isolated(command, {file: copies[file] for file in files}, _TIMEOUT)
    is_same = expected.status == 0 and bool(expected.stdout) and found == expected
    print(
        f"{workload.program}: {'same' if is_same else 'DIFFERENT'}, with {len(files)} files "
        f"instrumented; {len(expected.stdout)} bytes of output, ending {expected.stdout[-120:]!r}",
        flush=True,
    )
    if not is_same:
        print(f"  status {expected.status}, then {found.status}")
        plain, instrumented = ((run.stdout + run.stderr).splitlines() for run in (expected, found))
        for line in difflib.diff_bytes(difflib.unified_diff, plain, instrumented, lineterm=b""):
            print(f"  {line.decode(errors='replace')}")
    return is_same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(WORKLOADS)}")
    names = parser.parse_args().names or list(WORKLOADS)
    if unknown := set(names) - set(WORKLOADS):
        parser.error(f"there is no workload for {', '.join(unknown)}")
    require_root()
    copies: dict[Path, Path] = {}
    with tempfile.TemporaryDirectory() as scratch:
        results = [check(WORKLOADS[name], copies, Path(scratch)) for name in names]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
