#!/bin/bash
# `make install`. Every link is relative, so the prefix can be moved afterwards.
. scripts/package/common.sh

# copy_files DIRECTORY PATH...: copies sources under their own relative paths, less what was built.
copy_files() {
    local directory=$1
    shift
    tar -c --exclude=bin --exclude=__pycache__ --exclude='.*_cache' --mode='a+rX,go-w' "$@" |
        tar -x --no-same-owner -C "$directory"
}

install_programs() {
    install -m 755 bin/cst "$root/bin"
    install -m 755 bin/cst-* bin/lab-* labs/cyclelab/bin/cyclelab "$root/libexec/cst"
    install -m 644 tools/marks/cst.h "$root/include"
    install -m 644 scripts/package/completion.bash "$root/share/bash-completion/completions/cst"
}

# share/cst has the shape of a built checkout, so a lab finds its programs in the same way in both.
install_labs() {
    copy_files "$root/share/cst" labs scripts/foldstacks.py scripts/folding tools/marks/cst.h
    chmod 755 "$root/share/cst/scripts/foldstacks.py"
    ln -s ../../libexec/cst "$root/share/cst/bin"
    ln -s ../../../../libexec/cst "$root/share/cst/labs/cyclelab/bin"
    ln -s ../../bin/cst "$root/libexec/cst/cst"
    ln -s ../share/cst/scripts/foldstacks.py "$root/bin/cst-foldstacks"
}

install_manuals() {
    local pages=$root/share/man/man1 tool list
    list=$(mktemp)
    for tool in bin/cst-*; do
        "$tool" --help=man > "$pages/${tool#bin/}.1"
        sed -n '/^\.SH NAME/{n;s/^\([^ ]*\) \\- /.TP\n.BR \1 (1)\n/p;}' "$pages/${tool#bin/}.1"
    done > "$list"
    sed -e "s/@VERSION@/$version/" -e "/^@TOOLS@/{r $list" -e 'd;}' scripts/package/cst.1.in \
        > "$pages/cst.1"
    rm "$list"
    copy_files "$root/share/doc/cst" README.md CHANGELOG.md LICENSE docs chapters examples labs/README.md
}

# The only files that name the prefix. They are not enabled.
install_unit() {
    local unit
    unit=$(< "scripts/package/cst-$1.service.in")
    printf '%s\n' "${unit%%@PREFIX@*}${prefix//%/%%}${unit#*@PREFIX@}" \
        > "$root/lib/systemd/system/cst-$1.service"
}

directories=(bin include lib/systemd/system share/man/man1 share/bash-completion/completions "${own_directories[@]}")
for directory in "${directories[@]}"; do
    if ! mkdir -p "$root/$directory" 2> /dev/null || [[ ! -w $root/$directory ]]; then
        die "Cannot write to $root/$directory. Use sudo, or: make install PREFIX=~/.local"
    fi
done
remove_installed # or an older release's tools and labs would linger
mkdir -p "${directories[@]/#/"$root"/}"
kept=$(mktemp)
files_in_own_directories > "$kept"
# Also after a failure, so that the next try knows what this one left.
trap 'files_in_own_directories | LC_ALL=C comm -z -13 "$kept" - > "$root/$manifest"; rm "$kept"' EXIT
install_programs
install_labs
install_manuals
install_unit agent
install_unit serve
echo "  installed cst $version in $root"
