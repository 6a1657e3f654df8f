"""`make setup`, on a pretend machine whose PATH holds no real apt-get or sudo."""
import os
import shutil

import pytest

from support import REPO, need_program

FAKES = {
    "id": 'echo "$FAKE_UID"',
    "dpkg-query": """[ -n "$3" ] || { echo "$PROVIDERS"; exit; }
                     grep -qx -- "$3" installed && echo 'install ok installed' ||
                     echo 'deinstall ok config-files'""",
    "sudo": """echo "$*" >> sudo.log; [ -z "$SUDO_REFUSES" ] || exit 1
               [ "$1" = -n ] && shift; exec "$@" """,
    "apt-get": """echo "$DEBIAN_FRONTEND $*" >> apt.log
                  case "$*" in *" install "*) ;; *) exit "${UPDATE_STATUS:-0}";; esac
                  while [ "$1" != install ]; do shift; done; shift
                  for word; do [ "$word" = "$UNAVAILABLE" ] && exit 100; done
                  for word; do case $word in -*) ;; *) echo "$word" >> installed;; esac; done""",
}
COMPILER = {"gcc", "libc6-dev"}
REQUIRED = COMPILER | {"pkg-config", "libjansson-dev", "libelf-dev", "libdw-dev",
                       "libsqlite3-dev", "libxxhash-dev", "zlib1g-dev", "libprotobuf-c-dev",
                       "protobuf-c-compiler"}
BUILD = REQUIRED | {"libtracefs-dev", "libtraceevent-dev", "libpfm4-dev", "libiberty-dev",
                    "libdebuginfod-dev", "libcurl4-gnutls-dev", "libmicrohttpd-dev",
                    "libcapstone-dev", "liblzma-dev", "libzstd-dev", "libncurses-dev"}


class Machine:
    def __init__(self, user):
        self.user, self.dir, self.path = user, user.dir, user.dir / "path"
        self.path.mkdir()
        for name in ("bash", "make", "dirname", "env", "grep", "true", "uname"):
            (self.path / name).symlink_to(need_program(name))
        for name, body in FAKES.items():
            (self.path / name).write_text(f"#!/bin/sh\n{body}\n")
            (self.path / name).chmod(0o755)
        (self.dir / "os-release").write_text("ID=debian\n")
        self.has()

    def has(self, *packages):
        (self.dir / "installed").write_text("".join(f"{name}\n" for name in packages))

    def lines(self, name):
        return (self.dir / name).read_text().splitlines() if (self.dir / name).exists() else []

    def installed(self):
        return set(self.lines("installed"))

    def run(self, *argv, status=0, **env):
        return self.user.run(*argv, status=status, env={
            "PATH": self.path, "FAKE_UID": 0, "SETUP_OS_RELEASE": "os-release", **env})

    def setup(self, *goals, **options):
        return self.run("bash", REPO / "scripts/setup.sh", *goals, **options)


@pytest.fixture
def machine(me):
    return Machine(me)


@pytest.mark.parametrize("goals, expected", [
    ([], BUILD),
    (["lab-cyclelab"], COMPILER),
    (["lab-1"], BUILD | {"python3", "python3-matplotlib"}),
    (["lab-cyclelab", "format"], COMPILER | {"clang-format"}),
    (["clean"], set()),
])
def test_installs_what_the_goals_need_and_no_more(machine, goals, expected):
    machine.setup(*goals)
    assert sorted(machine.lines("installed")) == sorted(expected)


def test_make_passes_the_goals_beside_it_and_installs_first(machine):
    for name in ("mk", "scripts"):
        shutil.copytree(REPO / name, machine.dir / name)
    (machine.dir / "Makefile").write_text(
        (REPO / "Makefile").read_text() + "lab-99:\n\t@grep -x python3 installed\n")
    machine.run("make", "-j4", "setup", "lab-99")


def test_asks_nothing_and_takes_no_recommendations(machine):
    machine.has("clang")
    assert "missing: libc6-dev\n" in machine.setup("lab-cyclelab").stdout
    update, install = machine.lines("apt.log")
    assert update.endswith(" update")
    assert {"noninteractive", "-y", "--no-install-recommends"} <= set(install.split())
    assert not machine.lines("sudo.log")


def test_does_nothing_when_nothing_is_missing(machine):
    machine.has(*BUILD)
    machine.setup(FAKE_UID=1000)
    assert not machine.lines("apt.log") and not machine.lines("sudo.log")


@pytest.mark.parametrize("providers, missing", [
    ("install ok installed: c-compiler, gcc (= 12), libc6-dev,", set()),
    ("install ok installed: gcc-doc, libc6-dev,", {"gcc"}),
    ("deinstall ok config-files: gcc, libc6-dev,", COMPILER),
])
def test_a_package_that_another_provides_is_not_missing(machine, providers, missing):
    machine.setup("lab-cyclelab", PROVIDERS=providers)
    assert machine.installed() == missing


def test_uses_sudo_without_a_prompt_when_there_is_no_terminal(machine):
    machine.setup(FAKE_UID=1000)
    assert machine.installed() == BUILD
    assert [line.split()[0] for line in machine.lines("sudo.log")] == ["-n"] * 3


@pytest.mark.parametrize("sudo", ["absent", "refuses"])
def test_prints_the_line_for_an_administrator(machine, sudo):
    if sudo == "absent":
        (machine.path / "sudo").unlink()
    result = machine.setup("lab-cyclelab", status=1, FAKE_UID=1000, SUDO_REFUSES=1)
    assert "apt-get install --no-install-recommends gcc libc6-dev\n" in result.stdout
    assert not machine.lines("apt.log")


def test_goes_on_when_only_optional_packages_need_root(machine):
    machine.has(*BUILD, "python3")
    result = machine.setup("lab-1", FAKE_UID=1000, SUDO_REFUSES=1)
    assert "without python3-matplotlib, which turns off the labs' pictures" in result.stdout


def test_an_unavailable_optional_package_holds_up_no_other(machine):
    result = machine.setup(UNAVAILABLE="libtracefs-dev")
    assert machine.installed() == BUILD - {"libtracefs-dev"}
    assert "turns off kernel tracepoints" in result.stdout


def test_an_unavailable_required_package_fails(machine):
    assert "libdw-dev" in machine.setup(status=1, UNAVAILABLE="libdw-dev").stderr


def test_one_broken_repository_is_survived(machine):
    machine.setup(UPDATE_STATUS=100)
    assert machine.installed() == BUILD


@pytest.mark.parametrize("release, package", [
    ("ID=debian", "linux-perf"),
    ("ID=ubuntu\nID_LIKE=debian", f"linux-tools-{os.uname().release}"),
    ('ID=linuxmint\nID_LIKE="ubuntu debian"', f"linux-tools-{os.uname().release}"),
], ids=["debian", "ubuntu", "mint"])
def test_perf_comes_from_the_distributions_own_package(machine, release, package):
    (machine.dir / "os-release").write_text(release)
    machine.setup("bench")
    assert {name for name in machine.installed() if name.startswith("linux-")} == {package}


@pytest.mark.parametrize("release, expected", [
    ("ID=debian", {"chromium", "chromium-driver", "firefox-esr"}), ("ID=ubuntu", set())])
def test_no_browser_is_installed_where_it_would_be_a_snap(machine, release, expected):
    (machine.dir / "os-release").write_text(release)
    machine.setup("test-all", "acceptance")
    assert {"pandoc", "debootstrap"} <= machine.installed()
    assert {name for name in machine.installed()
            if name.startswith(("chromium", "firefox"))} == expected


def test_other_distributions_are_told_what_to_install(machine):
    for name in ("apt-get", "dpkg-query"):
        (machine.path / name).unlink()
    output = machine.setup().stdout
    assert "only on Debian and Ubuntu" in output and "libdw-dev" in output
