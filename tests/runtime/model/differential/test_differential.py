"""The model against the real kernel, on calls that were never recorded."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz


@pytest.mark.parametrize("seed", range(4))
def test_generated_calls(scratch, compiled, seed):
    program, generator = compiled("runtime/model/differential/call_sequence.c"), random.Random(seed)
    env_fuzz("record", program, input=b"x")
    sources = json.loads(env_fuzz("show", "--json").stdout)["sources"]
    (message,) = next(each["messages"] for each in sources if each["name"] == "stdio://stdin")
    for round_number in range(10):
        steps, folder = generator.randbytes(4000), scratch / str(round_number)
        folder.mkdir()
        real = subprocess.run([program], input=steps, cwd=folder, capture_output=True, check=True)
        head = f"PATCH id=#{message} len={len(steps)} port=0 src=stdio://stdin data=\n"
        Path("steps.patch").write_bytes(head.encode() + steps + b"\n")
        modelled = env_fuzz("replay", "steps.patch")
        for line, expected in zip(
            modelled.stdout.splitlines(), real.stdout.splitlines(), strict=True
        ):
            assert line == expected
