"""Finding the runtime of a sanitizer in a program that it is linked into."""

import re

from rewriter.elf import linking
from rewriter.elf.image import Image

_NAME = re.compile(
    rb"_Z[A-Z]*\d+__(sanitizer|interception|(a|l|m|t|ub)san)"
    rb"|___?(sanitizer|interceptor|(a|l|m|t|ub)san)_"
)


def sanitizer_functions(image: Image) -> list[range]:
    """The sorted addresses of those that its symbols name."""
    names = linking.static_strings(image)
    if not image.is_program or b"\0_ZN11__sanitizer" not in names:
        return []
    spans = {
        (symbol.value, symbol.value + symbol.size)
        for symbol in linking.static_symbols(image)
        if symbol.type == linking.STT_FUNC and symbol.size and _NAME.match(names, symbol.name)
    }
    return [range(*span) for span in sorted(spans)]
