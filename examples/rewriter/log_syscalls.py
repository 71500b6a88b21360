"""Call a C function before each `syscall` instruction of a static program or of libc.

Usage: python log_syscalls.py BINARY OUTPUT
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from rewriter import INCLUDE_DIR, Flow, Rewrite

rewrite = Rewrite(sys.argv[1])
with tempfile.TemporaryDirectory() as folder:
    source, library = Path(__file__).with_suffix(".c"), Path(folder, "log.so")
    flags = ["-O2", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-Wl,-Bsymbolic"]
    subprocess.run(["cc", *flags, "-I", INCLUDE_DIR, source, "-o", library], check=True)
    symbols = rewrite.embed(library)
for instruction in rewrite.instructions(Flow.SYSCALL):
    rewrite.before(instruction, rewrite.call(symbols["log_syscall"]))
print(rewrite.write(sys.argv[2]))
