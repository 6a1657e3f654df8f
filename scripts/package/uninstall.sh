#!/bin/bash
# `make uninstall`. It needs no build.
. scripts/package/common.sh

if [[ -d $root/libexec/cst ]]; then
    remove_installed
    echo "  removed cst from $root"
else
    echo "  cst is not installed in $root"
fi
