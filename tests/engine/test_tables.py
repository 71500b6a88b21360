"""The tables against the kernel's headers, and tables as users write them."""

import re
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz

from envfuzz.engine import NATIVE, layout
from envfuzz.engine.tables import Request, load_tables
from envfuzz.errors import BadFileError

pytestmark = pytest.mark.usefixtures("scratch")

KERNEL_HEADERS = """stddef.h asm/termbits.h asm/ioctls.h asm/termios.h asm/sockios.h linux/sockios.h
    linux/serial.h linux/kd.h linux/vt.h linux/fs.h linux/fiemap.h linux/fcntl.h linux/prctl.h
    linux/if_tun.h linux/hdreg.h linux/fb.h linux/loop.h"""
TYPE_HEADERS = """time.h signal.h mqueue.h poll.h utime.h sys/epoll.h sys/msg.h sys/resource.h
    sys/stat.h sys/statfs.h sys/sysinfo.h sys/time.h sys/times.h sys/timex.h sys/utsname.h
    linux/capability.h linux/openat2.h"""


def evaluate(headers, statements):
    """Compiles and runs C statements that each print a name and a number."""
    includes = "".join(f"#include <{header}>\n" for header in headers.split())
    body = "\n".join(statements)
    Path("probe.c").write_text(
        f"{includes}int printf(const char *, ...);\nint main(void) {{\n{body}\n}}"
    )
    subprocess.run(["gcc", "-D_GNU_SOURCE", "probe.c", "-o", "probe"], check=True)
    lines = subprocess.check_output(["./probe"], text=True).splitlines()
    return {name: int(value) for name, value in map(str.split, lines)}


def test_every_syscall_of_the_headers_is_listed():
    defined = subprocess.check_output(
        ["gcc", "-dM", "-E", "-"], input="#include <asm/unistd_64.h>", text=True
    )
    numbers = {name: int(value) for name, value in re.findall(r"__NR_(\w+) (\d+)", defined)}
    assert len(numbers) > 300
    assert numbers.items() <= load_tables(Path()).numbers().items()


def test_request_values():
    listed = {request.name: value for (_, value), request in load_tables(Path()).requests.items()}
    show = '#ifdef {0}\nprintf("{0} %u\\n", (unsigned){0});\n#endif'
    defined = evaluate(KERNEL_HEADERS, map(show.format, listed))
    assert defined.items() <= listed.items()
    assert len(listed) - len(defined) <= 2, (
        "only the newest requests may be missing from the headers"
    )


def test_named_sizes():
    rows = re.findall(r"^size +(\w+) +\d+ +(.+)", (NATIVE / "tab/syscall.tab").read_text(), re.M)
    measured = evaluate(
        TYPE_HEADERS, (f'printf("{name} %zu\\n", sizeof({kind}));' for name, kind in rows)
    )
    assert measured == load_tables(Path()).sizes


@pytest.mark.parametrize(
    "text",
    [
        "Name Value Input? Size\nMINE 0x7a7a in 4\n",
        "\ufeffNAME\tVALUE\tINPUT?\tSIZE\r\n\r\n  MINE\t0X7A7A\tIN\t4 # mine\r\n",
        "# only a comment\rMINE 31354 in 0x4",
    ],
)
def test_row_as_people_save_it(text):
    Path("ioctl.tab").write_bytes(text.encode())
    tables = load_tables(Path())
    assert tables.requests["ioctl", 0x7A7A] == Request("MINE", layout.DIRECTION_IN, 4)
    assert tables.requests["ioctl", 0x5401].name == "TCGETS"


@pytest.mark.parametrize(
    ("name", "row", "cause"),
    [
        ("ioctl", "MINE 0x7a7a in", "3 fields"),
        ("fcntl", "MINE seven in 4", "'seven' is not a decimal or hex number"),
        ("prctl", "MINE 7 sideways 4", "'sideways' is not one of"),
        ("syscall", "499 mine recall - in[nothing]", "'nothing'"),
    ],
)
def test_bad_row(name, row, cause):
    Path(f"{name}.tab").write_text(f"# comment\n\n{row}\n")
    with pytest.raises(BadFileError, match=f"^{name}.tab:3: .*{cause}"):
        load_tables(Path())


def test_unlisted_request_warns_once_with_the_row_to_add(compiled):
    program = compiled("runtime/model/unknown_calls.c")
    warnings = env_fuzz("record", program, input=b"x").stderr
    assert warnings.count(b'"MY_REQUEST 0x7a7a in 4" in ./ioctl.tab') == 1
    Path("ioctl.tab").write_text("Name Value Input? Size\nMINE 0x7a7a in 4\n")
    assert b"0x7a7a" not in env_fuzz("record", program, input=b"x").stderr
    assert b"ioctl(0, MINE, " in env_fuzz("show").stdout


def test_sizes_against_the_real_kernel(compiled):
    """The program fills guard bytes around each buffer and prints how far the kernel wrote. Replay
    writes what the tables say, so the output repeats only if they cover all of that."""
    program = compiled("engine/guard_bytes.c")
    written = dict(
        line.split() for line in env_fuzz("record", program).stdout.decode().splitlines()
    )
    assert env_fuzz("replay").stdout.decode().split() == [
        w for pair in written.items() for w in pair
    ]
    tables = load_tables(Path())
    sizes = tables.sizes | {request.name: request.size for request in tables.requests.values()}
    assert len(written) > 30
    for name, extent in written.items():
        # The kernel may leave a structure's last padding alone.
        assert 0 <= sizes[name.split(":")[0]] - int(extent.split("/")[0]) < 8, name
