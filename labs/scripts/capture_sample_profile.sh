#!/usr/bin/env bash
# Samples cyclelab for a few seconds and writes folded stacks. Has to work with macOS's bash 3.2.
set -euo pipefail

name=${0##*/}
root=$(CDPATH='' cd -- "$(dirname -- "$0")/../.." && pwd)
cyclelab=$root/labs/cyclelab/bin/cyclelab

usage() {
    cat <<END
Usage: $name OUTPUT SECONDS -- WORKLOAD [OPTION]...

Runs \`cyclelab WORKLOAD OPTION...\`, samples it for SECONDS, and writes folded stacks to OUTPUT.
Builds what is missing first.

Example:
  $name /tmp/ch11.folded 2 -- compute --duration=3 --quiet --output=/dev/null
END
}

fail() {
    echo "$name: $2" >&2
    exit "$1"
}

capture_on_linux() {
    if [ ! -x "$cyclelab" ] || [ ! -x "$root/bin/cst" ] || [ ! -x "$root/bin/cst-sample" ]; then
        make --no-print-directory -C "$root" >&2
    fi
    # cst picks the format by extension, and OUTPUT may have any name.
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    "$root/bin/cst" sample -d "$seconds" -o "$scratch/profile.folded" -- "$cyclelab" "$@" \
        2>"$scratch/report" || status=$?
    grep -v -F "$scratch" "$scratch/report" >&2 || true
    [ "$status" -eq 0 ] || exit "$status"
    cat "$scratch/profile.folded" >"$output"
}

capture_on_macos() {
    # sample takes whole seconds.
    whole_seconds=$((10#0${seconds%%.*}))
    if [[ $seconds == *.*[1-9]* ]]; then
        whole_seconds=$((whole_seconds + 1))
    fi
    [ -x "$cyclelab" ] || make --no-print-directory -C "$root" lab-cyclelab >&2
    scratch=$(mktemp -d "${TMPDIR:-/tmp}/capture.XXXXXX")
    "$cyclelab" "$@" &
    workload=$!
    trap '[ -z "$workload" ] || kill "$workload" 2>/dev/null || true; rm -rf "$scratch"' EXIT
    sampled=true
    sample "$workload" "$whole_seconds" 1 -mayDie -file "$scratch/sample.txt" \
        >"$scratch/report" 2>&1 || sampled=false
    kill "$workload" 2>/dev/null || true
    wait "$workload" 2>/dev/null || status=$?
    workload=
    # 143 is the SIGTERM above. After any other failure, cyclelab has said why.
    [ "$status" -eq 0 ] || [ "$status" -eq 143 ] || exit "$status"
    if ! $sampled; then
        cat "$scratch/report" >&2
        fail 1 "sample could not profile cyclelab"
    fi
    python3 "$root/labs/scripts/foldstacks.py" --format sample "$scratch/sample.txt" \
        >"$scratch/profile.folded"
    cat "$scratch/profile.folded" >"$output"
}

case ${1-} in
-h | --help)
    usage
    exit 0
    ;;
esac
if [ $# -lt 4 ] || [ "$3" != -- ]; then
    usage >&2
    exit 2
fi
output=$1
seconds=$2
status=0
shift 3

positive_number='^([0-9]+\.?[0-9]*|\.[0-9]+)$'
if ! [[ $seconds =~ $positive_number && $seconds =~ [1-9] ]]; then
    fail 2 "SECONDS must be a number above zero, not '$seconds'"
fi
directory=$(dirname -- "$output")
if [ -d "$output" ] || { [ ! -w "$output" ] && [ ! -w "$directory" ]; }; then
    fail 2 "cannot write '$output'"
fi

case $(uname -s) in
Linux) capture_on_linux "$@" ;;
Darwin) capture_on_macos "$@" ;;
*) fail 1 "sampling needs Linux or macOS; on $(uname -s), only cyclelab itself runs" ;;
esac
echo "Wrote $output" >&2
