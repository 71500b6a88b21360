"""Ranges and file images against plain sets and byte arrays."""

import random

from envfuzz.engine import layout
from envfuzz.world.images import Image, Ranges


def test_ranges():
    generator = random.Random(1)
    for _ in range(300):
        ranges, members = Ranges(), set()
        for _ in range(12):
            start, end = sorted(generator.choices(range(40), k=2))
            gaps = [n for a, b in ranges.gaps(start, end) for n in range(a, b)]
            assert gaps == sorted(set(range(start, end)) - members)
            ranges.add(start, end)
            members |= set(range(start, end))


def test_image_holds_only_what_was_there_before_the_writes():
    generator = random.Random(2)
    for _ in range(300):
        original = generator.randbytes(60)
        image, now, log, seen = Image(60, 0, True), bytearray(original), b"", set()
        own = set()
        for _ in range(8):
            start, end = sorted(generator.sample(range(61), 2))
            if generator.random() < 0.3:
                now[start:end] = bytes(end - start)
                image.write(start, end - start)
                own |= set(range(start, end))
            else:
                image.read(start, len(log), end - start)
                log += now[start:end]
                seen |= set(range(start, end)) - own
        known = {}
        for message in image.messages():
            if not message.flags & layout.MESSAGE_HOLE:
                known |= dict(enumerate(message.data(log), message.value))
        assert known == {offset: original[offset] for offset in seen}
        assert sum(message.size for message in image.messages()) == 60
