"""libFuzzer's command line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from envfuzz.messages import log

LAST_FLAG = "-ignore_remaining_args=1"
INPUT_LIMIT = 16 << 20


def _flag(default: int | str, meaning: str) -> Any:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True, kw_only=True)
class Flags:
    runs: int = _flag(-1, "Stop after this many runs. 0 runs the corpus only; -1 is no limit.")
    max_total_time: int = _flag(0, "Stop after this many seconds. 0 is no limit.")
    stop_file: str = _flag("", "Stop once this file exists.")
    max_len: int = _flag(0, "The longest input, up to 16 MB. 0: the longest seed, at least 4096.")
    only_ascii: int = _flag(0, "If 1, make only printable ASCII and white space.")
    timeout: int = _flag(1200, "An input that runs for this many seconds is a finding.")
    rss_limit_mb: int = _flag(2048, "An input that makes more than this resident is a finding.")
    malloc_limit_mb: int = _flag(0, "So is one that allocates this much at once. 0: as the former.")
    seed: int = _flag(0, "The random seed. 0 picks one.")
    seed_inputs: str = _flag("", "More seeds: files with commas between, or @ and a file of such.")
    dict: str = _flag("", "A dictionary file.")
    reload: int = _flag(1, "If 0, do not take up what other processes add to the first corpus.")
    merge: int = _flag(0, "If 1, add to the first corpus what the others add to its coverage.")
    set_cover_merge: int = _flag(0, "As -merge.")
    minimize_crash: int = _flag(0, "If 1, shorten the given file while it still fails alike.")
    cleanse_crash: int = _flag(0, "If 1, blank each byte of the given file that plays no part.")
    artifact_prefix: str = _flag("", "Put this before the names of crash-, leak- and the like.")
    exact_artifact_path: str = _flag("", "Write the finding to this path instead.")
    create_missing_dirs: int = _flag(0, "If 1, make the folders of corpora and artifacts.")
    error_exitcode: int = _flag(77, "The exit status for a crash or leak.")
    timeout_exitcode: int = _flag(70, "The exit status for a timeout.")
    ignore_crashes: int = _flag(0, "If 1, save each distinct crash and go on.")
    ignore_timeouts: int = _flag(0, "If 1, save timeouts and go on. With -fork the default is 1.")
    ignore_ooms: int = _flag(0, "The same for inputs that pass a limit of memory.")
    fork: int = _flag(0, "Fuzz on this many processors, with one queue.")
    jobs: int = _flag(0, "Run this many campaigns, each with its output in fuzz-N.log.")
    workers: int = _flag(0, "How many at once. 0: half of the processors. With no -jobs, as -fork.")
    sanitize: int = _flag(0, "If 1, make heap errors abort a harness that was built without ASan.")
    detect_leaks: int = _flag(1, "If 0, LeakSanitizer is off.")
    close_fd_mask: int = _flag(0, "Discard the harness's stdout (1), stderr (2) or both (3).")
    verbosity: int = _flag(1, "If 0, print no progress.")
    print_final_stats: int = _flag(0, "If 1, print stat:: lines at the end.")
    ignore_remaining_args: int = _flag(0, "If 1, what follows is for the harness alone.")
    help: int = _flag(0, "If 1, print this.")

    @property
    def block_limit_mb(self) -> int:
        return self.malloc_limit_mb or self.rss_limit_mb


# libFuzzer's other flags, by the reason.
_NOT_APPLYING = {
    "env-fuzz has mutators of its own": "len_control cross_over cross_over_uniform_dist"
    " mutate_depth reduce_depth analyze_dict mutation_graph_file",
    "env-fuzz has a scheduler and a queue of its own": "keep_seed shuffle prefer_small shrink"
    " reduce_inputs fork_corpus_groups focus_function entropic entropic_scale_per_exec_time"
    " entropic_feature_frequency_threshold entropic_number_of_rarest_features",
    "hit counts and the operands of comparisons always guide the search, and nothing else does": (
        "use_counters use_cmp use_memmem use_value_profile data_flow_trace collect_data_flow"
        " features_dir"
    ),
    "keep the campaign with --out, and ask `env-fuzz coverage` or `report`": "print_pcs print_funcs"
    " print_coverage print_full_coverage print_corpus_stats dump_coverage use_clang_coverage",
    "any fatal signal of the harness is a finding, and SIGINT or SIGTERM ends the campaign": (
        "handle_segv handle_bus handle_abrt handle_ill handle_fpe handle_trap handle_int"
        " handle_term handle_xfsz handle_usr1 handle_usr2 handle_winexcept"
    ),
    "a run does not keep the memory of the one before": "purge_allocator_interval",
    "only an input that outlasts -timeout is reported": "report_slow_units",
    "a merge that is stopped starts again from the corpora": "merge_control_file",
    "it is for debugging libFuzzer itself": "trace_malloc exit_on_src_pos exit_on_item merge_inner"
    " minimize_crash_internal_step",
}
_REASONS = {name: reason for reason, names in _NOT_APPLYING.items() for name in names.split()}
_SIGNED = ("runs", "seed", "error_exitcode", "timeout_exitcode")


@dataclass(frozen=True)
class CommandLine:
    flags: Flags
    paths: list[Path]
    """The harness, then the corpus folders or the files."""
    passed_on: list[str]
    """All the rest, for LLVMFuzzerInitialize to look at."""


def parse(arguments: Sequence[str]) -> CommandLine:
    """Raises ValueError for a value that makes no sense."""
    defaults = {each.name: each.default for each in fields(Flags)}
    end = arguments.index(LAST_FLAG) if LAST_FLAG in arguments else len(arguments)
    dashed = [argument for argument in arguments[:end] if argument.startswith("-")]
    values: dict[str, Any] = {}
    for argument in dashed:
        name, has_value, value = argument[1:].partition("=")
        if name in defaults and has_value:
            values[name] = value if isinstance(defaults[name], str) else _number(name, value)
        elif name in _REASONS and has_value:
            log.warning(f"-{name} does not apply: {_REASONS[name]}")
        elif not name.startswith("-"):
            log.warning(f"unrecognized flag '{argument}'; use -help=1 to list all flags")
    if values.get("max_len", 0) > INPUT_LIMIT:
        log.warning(f"-max_len is lowered to {INPUT_LIMIT}, the longest input that env-fuzz makes")
        values["max_len"] = INPUT_LIMIT
    if values.get("fork"):
        values = {"ignore_timeouts": 1, "ignore_ooms": 1} | values
    paths = [Path(argument) for argument in arguments[:end] if not argument.startswith("-")]
    return CommandLine(Flags(**values), paths, [*dashed, *arguments[end:]])


def _number(name: str, value: str) -> int:
    """To libFuzzer, a limit that is not positive is no limit."""
    if not re.fullmatch(r"-?[0-9]{1,19}" if name in _SIGNED else r"-?[0-9]{1,10}", value):
        raise ValueError(f"-{name} takes a whole number, not {value!r}")
    return int(value) if name in _SIGNED else max(int(value), 0)


def describe_flags() -> Iterator[str]:
    yield "Flags: (strictly in form -flag=value)"
    for each in fields(Flags):
        yield f" {each.name:22}{each.default!s:5} {each.metadata['meaning']}"
    for reason, names in _NOT_APPLYING.items():
        yield f"These do not apply ({reason}): {names}"
    yield "Flags starting with '--' are passed on to the harness."
