"""Running `env-fuzz libfuzzer`, and reading what it leaves."""

import hashlib
from pathlib import Path

from driver import env_fuzz

SOURCE = Path(__file__).with_name("harness.c")
ENOUGH = ("-seed=1", "-runs=5000000")


def libfuzzer(*arguments, status=0):
    return env_fuzz("libfuzzer", *arguments, status=status).stderr.decode()


def folder(name, *contents):
    Path(name).mkdir()
    for number, content in enumerate(contents):
        Path(name, str(number)).write_bytes(content)
    return Path(name)


def named_by_hash(paths, prefix=""):
    contents = {path.name: path.read_bytes() for path in paths}
    assert all(name == prefix + hashlib.sha1(data).hexdigest() for name, data in contents.items())
    return sorted(contents.values())


def artifact(kind, place=""):
    (data,) = named_by_hash(Path(place).glob(f"{kind}-*"), f"{kind}-")
    return data
