"""Finding the runtime of a sanitizer, or libFuzzer, in a program that it is linked into."""

import re

from rewriter.elf import linking
from rewriter.elf.image import Image

_NAME = re.compile(
    rb"_Z[A-Z]*\d+__(sanitizer|interception|(a|l|m|t|ub)san)"
    rb"|_ZNK?6fuzzer|___?(sanitizer|interceptor|(a|l|m|t|ub)san)_"
)
_SOURCE_FILE = re.compile(rb"(a|l|m|t|ub)san_\w+\.cpp")


def sanitizer_functions(image: Image) -> list[range]:
    """The sorted addresses of those that its symbols name."""
    names = linking.static_strings(image)
    if not image.is_program or b"\0_ZN11__sanitizer" not in names:
        return []
    spans, is_its_file = set(), False
    # The local symbols of each source file follow its name.
    for symbol in linking.static_symbols(image):
        if symbol.type == linking.STT_FILE or not symbol.is_local:
            is_its_file = bool(_SOURCE_FILE.match(names, symbol.name))
        is_its = is_its_file or _NAME.match(names, symbol.name)
        if symbol.type == linking.STT_FUNC and symbol.size and is_its:
            spans.add((symbol.value, symbol.value + symbol.size))
    return [range(*span) for span in sorted(spans)]
