#!/usr/bin/env bash
# Turns the variables of rules_fuzzing into a command line. ENVFUZZ names env-fuzz if PATH lacks it.
set -eu

command=("${ENVFUZZ:-env-fuzz}" libfuzzer "$FUZZER_BINARY")
if ! command -v "${command[0]}" >/dev/null; then
    echo "error: cannot find ${command[0]}: put it on PATH, or set ENVFUZZ to its path" >&2
    exit 125
fi

# A file among the arguments is run with no corpus. `bazel run` starts this among the runfiles, so a
# relative path may be from the folder in which Bazel was started.
arguments=() has_file=
for argument; do
    if [[ "$argument" != -* && ! -e "$argument" && -e "${BUILD_WORKING_DIRECTORY:-.}/$argument" ]]; then
        argument=$BUILD_WORKING_DIRECTORY/$argument
    fi
    [[ "$argument" == -* || ! -f "$argument" ]] || has_file=1
    arguments+=("$argument")
done
set -- ${arguments[@]+"${arguments[@]}"}
[[ -z "$has_file" ]] || exec "${command[@]}" "$@"

if [[ -n "${FUZZER_ARTIFACTS_DIR:-}" ]]; then
    mkdir -p "$FUZZER_ARTIFACTS_DIR"
    command+=("-artifact_prefix=$FUZZER_ARTIFACTS_DIR/")
fi
if [[ "${FUZZER_IS_REGRESSION:-0}" == 1 ]]; then
    command+=(-runs=0)
else
    command+=("-max_total_time=${FUZZER_TIMEOUT_SECS:-0}")
    if [[ -n "${FUZZER_OUTPUT_CORPUS_DIR:-}" ]]; then
        mkdir -p "$FUZZER_OUTPUT_CORPUS_DIR"
        command+=("$FUZZER_OUTPUT_CORPUS_DIR")
    fi
    if [[ -n "${FUZZER_DICTIONARY_PATH:-}" ]]; then
        command+=("-dict=$FUZZER_DICTIONARY_PATH")
    fi
fi
if [[ -n "${FUZZER_SEED_CORPUS_DIR:-}" ]]; then
    command+=("$FUZZER_SEED_CORPUS_DIR")
fi

exec "${command[@]}" "$@"
