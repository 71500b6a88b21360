"""Which instructions the recording's processor offered, and this one does not.

Replay answers cpuid from the log, so the program picks its code for the recorded processor.
"""

import itertools
import re
from pathlib import Path

from envfuzz.engine import layout
from envfuzz.world.events import Log, events

_EAX, _EBX, _ECX, _EDX = 2, 3, 4, 5
_EXTENDED = 0x80000001
_LEAVES_WITH_SUBLEAVES = (7, 13)
# By leaf, subleaf and the event's argument: the extensions that compilers emit or that libraries
# dispatch on, each with its bit, under the names of /proc/cpuinfo.
_FEATURES = {
    (1, 0, _ECX): "pni:0 pclmulqdq:1 ssse3:9 fma:12 cx16:13 sse4_1:19 sse4_2:20 movbe:22 "
    "popcnt:23 aes:25 xsave:27 avx:28 f16c:29",
    (7, 0, _EBX): "bmi1:3 avx2:5 bmi2:8 avx512f:16 avx512dq:17 adx:19 avx512ifma:21 avx512cd:28 "
    "sha_ni:29 avx512bw:30 avx512vl:31",
    (7, 0, _ECX): "avx512vbmi:1 avx512_vbmi2:6 gfni:8 vaes:9 vpclmulqdq:10 avx512_vnni:11 "
    "avx512_bitalg:12 avx512_vpopcntdq:14",
    (7, 0, _EDX): "avx512_fp16:23",
    (7, 1, _EAX): "avx_vnni:4 avx512_bf16:5",
    (13, 1, _EAX): "xsavec:1",
    (_EXTENDED, 0, _ECX): "abm:5 xop:11 fma4:16",
}
# C libraries and language runtimes ask before anything else, and the answers never change.
_EVENTS_SEARCHED = 2000


def describe_lack(log: Log) -> str:
    """Empty if nothing is lacking, or if there is no telling."""
    flags = re.search(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    lacking = sorted(_offered(log) - set(flags[1].split())) if flags else []
    if not lacking:
        return ""
    return f"this processor lacks {', '.join(lacking)}, which the recording's had"


def _offered(log: Log) -> set[str]:
    answers = {}
    for event in itertools.islice(events(log), _EVENTS_SEARCHED):
        if event.kind == layout.EVENT_INSTRUCTION and event.number == layout.INSTRUCTION_CPUID:
            leaf, subleaf = event.args[0] % 2**32, event.args[1] % 2**32
            answers[leaf, subleaf if leaf in _LEAVES_WITH_SUBLEAVES else 0] = event.args
    return {
        name
        for (leaf, subleaf, register), features in _FEATURES.items()
        for name, bit in (feature.split(":") for feature in features.split())
        if (leaf, subleaf) in answers and answers[leaf, subleaf][register] >> int(bit) & 1
    }
