#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that the given goals of `make` need, and no others.
#
#     scripts/setup.sh [GOAL...]      (the table is scripts/packages.txt)
#
# It runs before anything is installed, so it keeps to what bash 3.2 has built in.
set -eo pipefail -o noglob

table=${SETUP_TABLE:-$(dirname "${BASH_SOURCE[0]}")/packages.txt}
os_release=${SETUP_OS_RELEASE:-/etc/os-release}
required=() optional=() features=() as_root=()

say() {
    echo "setup: $*"
}

is_among() {
    [[ " ${*:2} " == *" $1 "* ]]
}

is_ubuntu() {
    grep -Eqs '^ID(_LIKE)?=.*ubuntu' "$os_release"
}

# Ubuntu builds perf anew for each kernel.
perf_package() {
    if is_ubuntu; then
        echo "linux-tools-$(uname -r)"
    else
        echo linux-perf
    fi
}

# One package may stand in for another, as NodeSource's nodejs does for npm.
is_provided() {
    dpkg-query -W -f='${Status}: ${Provides},\n' 2>/dev/null |
        grep -E "ok installed:(.*,)? ${1//+/[+]}[ ,]" >/dev/null
}

is_installed() {
    local choice
    for choice in ${1//|/ }; do
        [[ $(dpkg-query -W -f='${Status}\n' "$choice" 2>/dev/null) == *"ok installed"* ]] && return
        is_provided "$choice" && return
    done
    return 1
}

# Adds what a goal lacks to `required`, or to `optional` with its feature at the same index.
collect() {
    local pattern kind rest word
    while read -r pattern kind rest; do
        # shellcheck disable=SC2053 # the table's first column is a pattern
        [[ $1 == $pattern ]] || continue
        [[ $kind == debian ]] && is_ubuntu && continue
        for word in ${rest%%:*}; do
            [[ $word == PERF ]] && word=$(perf_package)
            if [[ $kind == like ]]; then
                collect "$word"
            elif is_installed "$word"; then
                continue
            elif [[ $kind == needs ]]; then
                is_among "${word%%|*}" "${required[@]}" || required+=("${word%%|*}")
            elif ! is_among "${word%%|*}" "${optional[@]}"; then
                optional+=("${word%%|*}")
                features+=("${rest#*: }")
            fi
        done
    done <"$table"
}

# sudo may ask for a password only where someone is there to type it.
become_root() {
    [[ $(id -u) == 0 ]] && return
    command -v sudo >/dev/null || return 1
    as_root=(sudo)
    [[ -t 0 ]] || as_root+=(-n)
    "${as_root[@]}" true
}

# Ubuntu's needrestart would otherwise restart the services whose libraries were updated.
apt_get() {
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get -qq -o DPkg::Lock::Timeout=120 -o Dpkg::Use-Pty=0 "$@" </dev/null
}

install_packages() {
    [[ $# == 0 ]] || apt_get install -y --no-install-recommends --no-remove "$@"
}

install_missing() {
    local package
    apt_get update || say "apt-get update failed; trying with the package lists as they are"
    install_packages "${required[@]}" "${optional[@]}" && return
    # One package that this release lacks makes apt-get refuse them all.
    [[ ${#optional[@]} != 0 ]] && install_packages "${required[@]}" || return 0
    for package in "${optional[@]}"; do
        install_packages "$package" || true
    done
}

# Fails if a required package is still missing.
report() {
    local package index lacking=()
    for package in "${required[@]}"; do
        is_installed "$package" || lacking+=("$package")
    done
    if [[ ${#lacking[@]} != 0 ]]; then
        say "cannot go on without: ${lacking[*]}" >&2
        return 1
    fi
    for index in "${!optional[@]}"; do
        is_installed "${optional[index]}" ||
            say "going on without ${optional[index]}, which turns off ${features[index]}"
    done
}

[[ $# != 0 ]] || set -- all
for goal; do
    collect "$goal"
done

if [[ ${#required[@]} == 0 && ${#optional[@]} == 0 ]]; then
    say "nothing is missing for: $*"
    exit 0
fi

if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
    say "packages are installed only on Debian and Ubuntu, so nothing was checked or changed."
    say "install this system's equivalents of: ${required[*]}"
    [[ ${#optional[@]} == 0 ]] || say "and, if you can: ${optional[*]}"
    exit 0
fi

[[ ${#required[@]} == 0 ]] || say "missing: ${required[*]}"
[[ ${#optional[@]} == 0 ]] || say "missing, and optional: ${optional[*]}"
if become_root; then
    install_missing
else
    say "installing needs root, and sudo cannot be used. An administrator can run:"
    echo "    apt-get update && apt-get install --no-install-recommends" \
        "${required[@]}" "${optional[@]}"
fi
report
