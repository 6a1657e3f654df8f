"""Each way to install, built from nothing and used after its sources have gone."""
import shutil

import pytest
from support import REPO, need_program
from support.installing import check_lab, check_triage, files_under, make, run


def unpack_tarball(directory):
    make(REPO, "dist", f"DIST={directory}")
    sources = directory / "the sources"
    sources.mkdir()
    run("tar", "-xf", *directory.glob("*.tar.gz"), "--strip-components=1", "-C", sources)
    return sources


def clone(directory):
    need_program("git")
    if not (REPO / ".git").exists():
        pytest.skip("these sources are not a git checkout")
    run("git", "clone", "-q", REPO.as_uri(), directory / "the clone")
    return directory / "the clone"


@pytest.mark.parametrize("fetch", [unpack_tarball, clone])
def test_installed_from_sources(ordinary, stage, fetch):
    directory = stage.new_directory()
    sources, prefix = fetch(directory), directory / "the prefix"
    make(sources, "install", f"PREFIX={prefix}")
    shutil.rmtree(sources)
    check_triage(ordinary, prefix)
    check_lab(ordinary, prefix)
    make(REPO, "uninstall", f"PREFIX={prefix}")
    assert files_under(prefix) == []


def test_installed_from_a_deb_that_an_ordinary_user_built(ordinary, stage):
    need_program("dpkg-shlibdeps")
    directory = stage.new_directory()
    ordinary.run("cp", "-r", unpack_tarball(directory), "sources")
    shutil.rmtree(directory / "the sources")
    ordinary.run("make", "-C", "sources", "deb", "DIST=..", timeout=900)
    shutil.rmtree(ordinary.dir / "sources")
    [package] = ordinary.dir.glob("*.deb")
    owners = {line.split()[1] for line in run("dpkg-deb", "-c", package).splitlines()}
    assert owners == {"root/root"}

    root = directory / "root"
    (root / "var/lib/dpkg/updates").mkdir(parents=True)
    (root / "var/lib/dpkg/status").touch()
    # That root has no other packages, so the libraries are the machine's own.
    dpkg = ("dpkg", f"--root={root}", f"--log={directory}/log",
            "--force-depends,not-root,bad-path,script-chrootless")
    run(*dpkg, "--install", package)
    check_triage(ordinary, root / "usr")
    check_lab(ordinary, root / "usr")
    run(*dpkg, "--purge", "cst")
    assert not (root / "usr").exists()
