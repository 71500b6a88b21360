"""The programs of the race, how each is built, and its one seed."""

import io
import struct
import tarfile
from dataclasses import dataclass, field

PORT = 8053
INPUT = "input"


@dataclass(frozen=True)
class Program:
    package: str
    configure: str
    """A shell command, in which $CC is the compiler."""
    make: str
    product: str
    arguments: str
    """A program that is no server reads the file `input`."""
    seed: bytes
    files: dict[str, str] = field(default_factory=dict)
    afl_options: str = ""

    @property
    def is_server(self) -> bool:
        return INPUT not in self.arguments.split()


def _tiff() -> bytes:
    """Four by four grey pixels."""
    tags = {256: 4, 257: 4, 258: 8, 259: 1, 262: 1, 273: 8, 277: 1, 278: 4, 279: 16}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    return b"II*\0\x18\0\0\0" + bytes(range(16)) + struct.pack("<H", len(tags)) + entries + bytes(4)


def _tar() -> bytes:
    member, archive = tarfile.TarInfo("notes"), io.BytesIO()
    member.size = 6
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.USTAR_FORMAT) as file:
        file.addfile(member, io.BytesIO(b"hello\n"))
    return archive.getvalue()[: 4 * tarfile.BLOCKSIZE]


def _query() -> bytes:
    query = struct.pack(">6H", 1, 0x100, 1, 0, 0, 0) + b"\3www\7example\4test\0\0\1\0\1"
    return struct.pack(">H", len(query)) + query


def _each(prefix: str, names: str) -> str:
    return " ".join(prefix.format(name) for name in names.split())


_NGINX = f"""daemon off; master_process off; user root; pid /dev/null; error_log /dev/null;
events {{ use poll; }}
http {{ access_log off; {_each("{}_temp_path /tmp;", "client_body proxy fastcgi uwsgi scgi")}
    server {{ listen 127.0.0.1:{PORT}; root pages; autoindex on; gzip on; ssi on; }} }}
"""
_DNSMASQ = f"""port={PORT}\nlisten-address=127.0.0.1\nbind-interfaces\nno-resolv\nno-hosts
address=/example.test/192.0.2.7\ntxt-record=text.test,hello\nmx-host=mail.test,host.test
srv-host=_a._tcp.test,host.test,1\nhost-record=host.test,192.0.2.8,2001:db8::8
cname=alias.test,host.test\nbogus-priv\ndomain-needed\nlog-queries
"""

PROGRAMS = {
    "mujs": Program(
        "mujs",
        "true",
        "$CC one.c main.c -lm -o mujs",
        "mujs",
        INPUT,
        b'function f(a) { return a * 2 + "x".length; }\nvar b = f(21);\n',
    ),
    "tiffinfo": Program(
        "tiff",
        "cmake -B made -DBUILD_SHARED_LIBS=OFF "
        + _each("-D{}=OFF", "cxx jpeg old-jpeg jbig lerc lzma zstd webp libdeflate")
        + " "
        + _each("-Dtiff-{}=OFF", "tests contrib docs"),
        "make -C made clean && make -C made tiffinfo",
        "made/tools/tiffinfo",
        f"-D -c -j -s {INPUT}",
        _tiff(),
    ),
    "bsdtar": Program(
        "libarchive",
        "./configure --disable-shared --disable-dependency-tracking --disable-maintainer-mode "
        + _each("--without-{}", "xml2 expat openssl nettle lz4 zstd libb2 lzma bz2lib"),
        "make clean && make bsdtar",
        "bsdtar",
        f"-xOf {INPUT}",
        _tar(),
    ),
    "xmllint": Program(
        "libxml2",
        "./configure --disable-shared --disable-dependency-tracking --disable-maintainer-mode "
        + _each("--without-{}", "python lzma zlib icu http ftp"),
        "make clean && make xmllint",
        "xmllint",
        f"--noent {INPUT}",
        b'<?xml version="1.0"?>\n<a x="1"><b>t &amp; u</b><!-- c --></a>\n',
    ),
    "nginx": Program(
        "nginx",
        "./configure --with-poll_module --without-http_rewrite_module --without-pcre",
        "find objs -name '*.o' -delete && make -f objs/Makefile binary",
        "objs/nginx",
        "-e /dev/null -p . -c nginx.conf",
        b"GET /index.html HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n",
        {"nginx.conf": _NGINX, "pages/index.html": "<h1>Hello</h1>\n" * 8},
        # AFL++ 4.04c instruments one of its vectorised loops wrongly, and it crashes at once.
        "-fno-vectorize -Wl,-mllvm,-force-vector-width=1",
    ),
    "dnsmasq": Program(
        "dnsmasq",
        "true",
        'make clean && make CC="$CC" CFLAGS= COPTS=-DNO_INOTIFY',
        "src/dnsmasq",
        "-d -C dnsmasq.conf",
        _query(),
        {"dnsmasq.conf": _DNSMASQ},
    ),
}
