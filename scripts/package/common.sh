# shellcheck shell=bash disable=SC2034
# What the packaging scripts share. The Makefile runs them from the top of the sources.
set -euo pipefail
shopt -s nullglob
umask 022

version=$(sed -n 's/^#define CST_VERSION "\(.*\)"/\1/p' tools/lib/base/version.h)

# Some shells leave the tilde of PREFIX=~/.local alone.
prefix=${CST_PREFIX-/usr/local}
[[ $prefix != "~"/* ]] || prefix=$HOME/${prefix:2}
root=${CST_DESTDIR-}$prefix

# The directories under the prefix that are cst's, and the list of the files that it put there. Any other
# file in them, such as a lab's results, is the user's.
own_directories=(libexec/cst share/cst share/doc/cst)
manifest=libexec/cst/installed-files

die() {
    echo "$1" >&2
    exit 1
}

# The files and links in the own directories, from the prefix, in order and each ended by a NUL.
files_in_own_directories() {
    (cd "$root" && find "${own_directories[@]}" ! -type d -print0) | LC_ALL=C sort -z
}

# Without a manifest there is no telling whose a file is, so what remains is set aside.
clear_own_directories() {
    local directory listed=
    if [[ -f $root/$manifest ]]; then
        listed=yes
        (cd "$root" && xargs -0 rm -f -- < "$manifest" && rm -f "$manifest")
    fi
    for directory in "${own_directories[@]/#/"$root"/}"; do
        [[ -d $directory ]] || continue
        find "$directory" -name __pycache__ -prune -exec rm -r {} +
        find "$directory" -type d -empty -delete
        [[ -d $directory ]] || continue
        if [[ $listed ]]; then
            echo "  kept your own files in $directory"
        else
            mv -T --backup=numbered "$directory" "$directory.old"
            echo "  moved $directory to $directory.old: delete that if nothing in it is yours"
        fi
    done
}

# Removes an installation's files. Directories that other software shares, such as bin, stay.
remove_installed() {
    local tool directory
    for directory in "${own_directories[@]}"; do
        [[ ! -e $root/$directory/Makefile ]] || die "$root/$directory holds sources. Choose another PREFIX."
    done
    for tool in "$root"/libexec/cst/cst-*; do
        rm -f "$root/share/man/man1/${tool##*/}.1"
    done
    rm -f "$root"/{bin/cst,bin/cst-foldstacks,include/cst.h,share/man/man1/cst.1} \
        "$root/share/bash-completion/completions/cst" "$root"/lib/systemd/system/cst-{agent,serve}.service
    clear_own_directories
}
