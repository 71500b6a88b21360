"""Compares the model with Linux over many seeds, and prints each kind of mismatch once, shrunk.

python tests/runtime/model/differential/mismatches.py --seeds 200
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

import sequences


def list_mismatches(linux, model, seeds, length):
    """Returns whether all sequences agreed."""
    kinds, agreed = Counter(), 0
    for seed in seeds:
        steps = linux.generate(seed, length)
        expected = linux.run(steps)
        found = sequences.first_difference(steps, expected, model.run(steps))
        agreed += sequences.count_calls(expected[: len(found.agreed) + 1] if found else expected)
        if not found:
            continue
        kinds[found.kind] += 1
        if kinds[found.kind] == 1:
            print(f"seed {seed}:\n{sequences.shrink(linux, model, found)}\n", flush=True)
    for (call, expected, actual), count in kinds.most_common():
        print(f"{count:5}  {call}: Linux {expected}, model {actual}")
    print(f"{agreed} calls agreed; {kinds.total()} of {len(seeds)} sequences had a mismatch")
    return not kinds


def rerun(linux, model, data):
    size = 1 + sequences.SEED_SIZE
    found = sequences.compare(linux, model, [data[i : i + size] for i in range(0, len(data), size)])
    print(found or "they agree")
    return not found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=100, help="how many seeds")
    parser.add_argument("--length", type=int, default=sequences.LENGTH, help="steps for each seed")
    parser.add_argument("--steps", type=bytes.fromhex, help="run only these steps of a mismatch")
    parser.add_argument(
        "--against", type=Path, metavar="DIR", help="compare with Linux in DIR, not with the model"
    )
    options = parser.parse_args()
    if not 0 < options.length <= sequences.STEP_LIMIT:
        parser.error(f"--length must be from 1 to {sequences.STEP_LIMIT}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = sequences.build(folder)
        linux = sequences.Linux(program, folder)
        if options.against:
            other = sequences.Linux(program, options.against)
        else:
            other = sequences.Model(program, folder)
        if options.steps:
            return rerun(linux, other, options.steps)
        seeds = range(options.first, options.first + options.seeds)
        return list_mismatches(linux, other, seeds, options.length)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
