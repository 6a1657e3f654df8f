#!/usr/bin/env bash
# Unpacks the program of Debian's clickhouse-server into DIRECTORY, for the tests. Installing that
# package would start a service. Its libraries are in clickhouse-common, which starts none.
#   usage: fetch_clickhouse.sh DIRECTORY
set -euo pipefail

mkdir -p "${1:?usage: fetch_clickhouse.sh DIRECTORY}"
directory=$(realpath "$1")
version=$(dpkg-query --show --showformat '${Version}' clickhouse-common 2>/dev/null) || true
[[ $version ]] || { echo "clickhouse-common is not installed" >&2; exit 1; }
[[ $(cat "$directory/fetched" 2>/dev/null) == "$version" ]] && exit

# Several test runs may get here at once.
work=$(mktemp -d "$directory/work.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
apt-get -qq download "clickhouse-server=$version"
dpkg-deb -x ./*.deb .
mv usr/*bin/clickhouse-server "$directory/"
echo "$version" >"$directory/fetched"
