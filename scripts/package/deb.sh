#!/bin/bash
# `make deb`: a package for the distribution that it is built on. It needs no root.
. scripts/package/common.sh

command -v dpkg-shlibdeps > /dev/null || die "No dpkg-shlibdeps. Run: make setup deb"
architecture=$(dpkg --print-architecture)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/debian/cst

fill_tree() {
    CST_PREFIX=/usr CST_DESTDIR=$tree bash scripts/package/install.sh > /dev/null
    # The workload keeps its symbols: the labs look for its functions by name.
    strip "$tree"/usr/bin/cst "$tree"/usr/libexec/cst/cst-*
    gzip -9n "$tree"/usr/share/man/man1/*.1
    {
        cat LICENSE
        printf '\n%s\n%s\n%s\n' "The programs contain parts of the GNU C Library, libiberty, libtracefs and" \
            "libtraceevent, which are under the GNU Lesser General Public License (see" \
            "/usr/share/common-licenses/LGPL-2.1), and of Jansson, which is under the MIT licence."
    } > "$tree/usr/share/doc/cst/copyright"
}

# dpkg-shlibdeps runs only beside a debian/control.
shared_libraries() (
    cd "$work"
    printf 'Source: cst\n\nPackage: cst\nArchitecture: any\n' > debian/control
    dpkg-shlibdeps -O "$tree"/usr/libexec/cst/{cst-*,lab-*,cyclelab} | sed 's/^shlibs:Depends=//'
)

write_control() {
    local libraries size_kb
    libraries=$(shared_libraries)
    size_kb=$(du -sk "$tree/usr" | cut -f1)
    cat > "$tree/DEBIAN/control" << END
Package: cst
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The cst authors}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $size_kb
Depends: $libraries, python3 (>= 3.9), python3-charset-normalizer
Recommends: libpfm4, libdebuginfod1 | libdebuginfod1t64
Suggests: python3-matplotlib, bash-completion, gcc
Section: devel
Priority: optional
Description: count, sample and trace Linux programs
 Tools that total a program's events, find where its time goes and record what
 happened when, with labs that teach which of the three a question needs.
END
    (cd "$tree" && find usr -type f -print0 | sort -z | xargs -0 md5sum > DEBIAN/md5sums)
    # Python leaves these when root runs a script, and dpkg would then keep their directories.
    cat > "$tree/DEBIAN/prerm" << 'END'
#!/bin/sh
set -e
find "${DPKG_ROOT:-}/usr/share/cst" -name __pycache__ -prune -exec rm -r {} +
END
    chmod 755 "$tree/DEBIAN/prerm"
}

mkdir -p "$tree/DEBIAN" "$CST_DIST"
fill_tree
write_control
package=$CST_DIST/cst_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build "$tree" "$package" > /dev/null
echo "  wrote $package"
