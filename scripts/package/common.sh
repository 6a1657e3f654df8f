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

# The folders under the prefix that are cst's, and the list of the files that it put there. Any other
# file in them, such as a lab's results, is the user's.
own_folders=(libexec/cst share/cst share/doc/cst)
manifest=libexec/cst/installed-files

die() {
    echo "$1" >&2
    exit 1
}

# The files and links in the own folders, from the prefix, in order and each ended by a NUL.
files_in_own_folders() {
    (cd "$root" && find "${own_folders[@]}" ! -type d -print0) | LC_ALL=C sort -z
}

# Without a manifest there is no telling whose a file is, so what remains is set aside.
clear_own_folders() {
    local folder listed=
    if [[ -f $root/$manifest ]]; then
        listed=yes
        (cd "$root" && xargs -0 rm -f -- < "$manifest" && rm -f "$manifest")
    fi
    for folder in "${own_folders[@]/#/"$root"/}"; do
        [[ -d $folder ]] || continue
        find "$folder" -name __pycache__ -prune -exec rm -r {} +
        find "$folder" -type d -empty -delete
        [[ -d $folder ]] || continue
        if [[ $listed ]]; then
            echo "  kept your own files in $folder"
        else
            mv -T --backup=numbered "$folder" "$folder.old"
            echo "  moved $folder to $folder.old: delete that if nothing in it is yours"
        fi
    done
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
    clear_own_folders
}
