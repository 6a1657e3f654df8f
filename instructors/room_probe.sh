#!/bin/sh
# What check_room.py runs on each machine. $1 is cst, or - to take a portable cst from stdin.
set -e
cst=$1
if [ "$cst" = - ]; then
    directory=$(mktemp -d)
    trap 'rm -rf "$directory"' EXIT
    cst=$directory/cst
    cat > "$cst"
    chmod 700 "$cst"
fi
if ! command -v "$cst" > /dev/null; then
    echo "there is no $cst; give --cst PATH or --send FILE" >&2
    exit 1
fi

echo
for program in cc make python3; do
    command -v "$program" > /dev/null || echo "lacks $program"
done
python=/usr/bin/python3
[ -x "$python" ] || python=python3
"$python" -c 'import matplotlib' 2> /dev/null || echo "lacks matplotlib"
echo doctor
"$cst" doctor --json || true
