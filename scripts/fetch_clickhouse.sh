#!/usr/bin/env bash
# Unpacks the program of Debian's clickhouse-server into FOLDER, for the tests. Installing that
# package would start a service. Its libraries are in clickhouse-common, which starts none.
#   usage: fetch_clickhouse.sh FOLDER
set -euo pipefail

mkdir -p "${1:?usage: fetch_clickhouse.sh FOLDER}"
folder=$(realpath "$1")
version=$(dpkg-query --show --showformat '${Version}' clickhouse-common 2>/dev/null) || true
[[ $version ]] || { echo "clickhouse-common is not installed" >&2; exit 1; }
[[ $(cat "$folder/fetched" 2>/dev/null) == "$version" ]] && exit

# Several test runs may get here at once.
work=$(mktemp -d "$folder/work.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
apt-get -qq download "clickhouse-server=$version"
dpkg-deb -x ./*.deb .
mv usr/*bin/clickhouse-server "$folder/"
echo "$version" >"$folder/fetched"
