# shellcheck shell=bash disable=SC2034
# What the packaging scripts share. The Makefile runs them from the top of the sources.
set -euo pipefail
shopt -s nullglob
umask 022

version=$(sed -n 's/^#define CST_VERSION "\(.*\)"/\1/p' tools/base/version.h)

# Some shells leave the tilde of PREFIX=~/.local alone.
prefix=${CST_PREFIX-/usr/local}
[[ $prefix != "~"/* ]] || prefix=$HOME/${prefix:2}
root=${CST_DESTDIR-}$prefix

# The folders under the prefix that hold nothing but cst's own files.
own_folders=(libexec/cst share/cst share/doc/cst)

die() {
    echo "$1" >&2
    exit 1
}

# Removes an installation's files. Folders that other software shares, such as bin, stay.
remove_installed() {
    local tool folder
    for folder in "${own_folders[@]}"; do
        [[ ! -e $root/$folder/Makefile ]] || die "$root/$folder holds sources. Choose another PREFIX."
    done
    for tool in "$root"/libexec/cst/cst-*; do
        rm -f "$root/share/man/man1/${tool##*/}.1"
    done
    rm -f "$root"/{bin/cst,bin/cst-foldstacks,include/cst.h,share/man/man1/cst.1} \
        "$root/share/bash-completion/completions/cst" "$root"/lib/systemd/system/cst-{agent,serve}.service
    for folder in "${own_folders[@]}"; do
        rm -rf "${root:?}/$folder"
    done
}
