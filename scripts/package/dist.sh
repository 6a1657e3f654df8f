#!/bin/bash
# `make dist`: a tarball of the sources, which builds without git.
# With --students, it lacks the solutions, and the tests, which would give them away.
. scripts/package/common.sh

# An unpacked tarball has no git to ask, so there it is everything that .gitignore does not name.
list_sources() {
    if [[ -e .git ]]; then
        git -c safe.directory="$PWD" ls-files -z
        return
    fi
    local pattern ignored=(-name '*.tar.gz')
    while read -r pattern; do
        pattern=${pattern%/}
        case $pattern in
        /*) ignored+=(-o -path ".$pattern") ;;
        *) ignored+=(-o -name "$pattern") ;;
        esac
    done < .gitignore
    find . \( "${ignored[@]}" \) -prune -o ! -type d -printf '%P\0' | LC_ALL=C sort -z
}

tarball=$CST_DIST/cst-$version.tar.gz
left_out='^$'
if [[ ${1-} == --students ]]; then
    tarball=$CST_DIST/cst-$version-students.tar.gz
    left_out='^(instructors|tests|\.ci)/|^mk/goals-test\.mk$'
fi
mkdir -p "$CST_DIST"
trap 'rm -f "$tarball.part"' EXIT
list_sources | grep -zvE "$left_out" |
    tar -c --null -T - --owner=0 --group=0 --numeric-owner --mode='a+rX,go-w' \
    --transform "s,^,cst-$version/,S" | gzip -n > "$tarball.part"
mv "$tarball.part" "$tarball"
echo "  wrote $tarball"
