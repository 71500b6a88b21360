"""A patch that has been through an editor or git means the same, or the error names the cause."""

import codecs

import pytest

from envfuzz.store.patch import Entry, Patch, decode_patch

PATCH = Patch((Entry(3, 0, "/a b", b"one\ntwo \n"), Entry(7, 80, "/c", b"\xff\r\n\0")), "f00d")
TEXT = Patch((Entry(3, 0, "/a", b"GET /\r\n\r\n"),), "f00d")


@pytest.mark.parametrize(
    "save",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"),
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: b"\n" + data.replace(b"\nPATCH", b"\n\nPATCH") + b"\n\n",
        lambda data: data.replace(b"data=\n", b"data= \n"),
        lambda data: data.rstrip(),
    ],
)
def test_same_meaning(save):
    assert decode_patch(save(PATCH.encode())) == PATCH


@pytest.mark.parametrize("end", [b"", b"\r\n"])
def test_typed_on_windows(end):
    typed = b"PATCH id=#3 len=9 port=0 src=/a data=\r\nGET /\r\n\r\n" + end
    assert decode_patch(typed).entries == TEXT.entries


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TEXT.encode().replace(b"\r\n", b"\n"), "is 7 bytes long, but its PATCH line says len=9"),
        (TEXT.encode().replace(b"GET", b"OPTIONS"), "is 13 bytes long"),
        (PATCH.encode().replace(b" \n", b"\n"), "its spaces"),
        (TEXT.encode().replace(b"T /", b"").replace(b"=\n", b"=\r\n"), "line ends are CRLF"),
        (TEXT.encode().decode().encode("utf-16"), "UTF-16"),
        (TEXT.encode().decode().encode("utf-16-le"), "UTF-16"),
        (TEXT.encode().replace(b" port=0", b""), "line 1 is not of the form"),
    ],
)
def test_cause_is_named(data, cause):
    with pytest.raises(ValueError, match=cause):
        decode_patch(data)
