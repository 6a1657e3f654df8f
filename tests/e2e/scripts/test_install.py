"""Installing, packaging and the portable build, from the objects that `make` has already made."""
import os
import re
import shlex
import shutil
import tarfile

import pytest
from support import REPO, need_program
from support.installing import check_lab, check_triage, files_under, make, run

TOOLS = sorted(path.name[4:] for path in (REPO / "bin").glob("cst-*"))


@pytest.fixture(scope="module")
def prefix(stage):
    """Installed under one awkward name, and then moved to another."""
    directory = stage.new_directory()
    make(REPO, "install", f"DESTDIR={directory}/it's & a", "PREFIX=/my tools")
    return (directory / "it's & a/my tools").rename(directory / "moved here")


@pytest.fixture(scope="module")
def portable(stage):
    output = run("sh", "-c", 'make -C "$0" portable || true', REPO)
    if lacking := re.search("a static cst needs .*", output):
        pytest.skip(lacking[0])
    assert "***" not in output and "warning" not in output, output
    return shutil.copy(REPO / "bin/portable/cst", stage.new_directory())


def test_a_moved_installation_triages(ordinary, prefix):
    check_triage(ordinary, prefix)


def test_advice_names_the_installed_command(ordinary, prefix):
    ordinary.need_perf_event()
    if ordinary.has_tracepoints():
        pytest.skip("this user may open tracepoints")
    result = ordinary.run(prefix / "bin/cst", "trace", "--syscalls", "--", "true", status=125)
    assert ["sudo", str(prefix / "bin/cst"), "trace"] == shlex.split(
        result.stderr.split("With privilege:")[1].splitlines()[0])[:3]


def test_no_link_leaves_the_installation(prefix):
    for name in files_under(prefix):
        assert (prefix / name).resolve(strict=True).is_relative_to(prefix), name


def test_every_tool_has_the_one_version(ordinary, prefix):
    (ordinary.dir / "cst").symlink_to(prefix / "bin/cst")
    version = re.fullmatch(r"cst (\d+\.\d+\.\d+)\n", ordinary.run("./cst", "--version").stdout)[1]
    for tool in TOOLS:
        assert ordinary.run("./cst", tool, "--version").stdout == f"cst {tool} {version}\n"


def test_the_header_and_foldstacks_work(ordinary, prefix):
    ordinary.run("cc", "-fsyntax-only", "-I", prefix / "include", "-xc", "-",
                 input="#include <cst.h>\n")
    stack = "app 1 1.0: 5 cycles:\n\t1 leaf+0x1 (/app)\n\t2 main+0x1 (/app)\n\n"
    assert ordinary.run(prefix / "bin/cst-foldstacks", input=stack).stdout == (
        "# unit=events event=cycles period=5 0\napp;main;leaf 5\n")


def test_a_lab_is_found_by_its_directory(ordinary, prefix, stage):
    copy = shutil.copytree(prefix, stage.new_directory() / "copy", symlinks=True)
    directory = copy / "share/cst/labs/42-new-idea"
    directory.mkdir()
    (directory / "lab42.py").write_text("import sys\nprint(sys.argv[-1])\nsys.exit(7)\n")
    assert re.search(r"42 +new idea", ordinary.run(copy / "bin/cst", "lab").stdout)
    assert ordinary.run(copy / "bin/cst", "lab", "42", "a b", status=7).stdout == "a b\n"
    assert "no lab '42x'" in ordinary.run(copy / "bin/cst", "lab", "42x", status=2).stderr


def test_an_installation_shows_progress_in_the_current_directory(ordinary, prefix):
    (ordinary.dir / "lab-results/lab-3").mkdir(parents=True)
    (ordinary.dir / "lab-results/lab-3/results.json").write_text(
        '{"conclusions": {"a": true, "b": false}}')
    output = ordinary.run(prefix / "bin/cst", "lab", "progress").stdout
    assert re.search(r"^3 +\| Where\? +\| 1 of 2 claims held", output, re.M)
    assert "Next: cst lab 1" in output


def test_a_checkout_has_its_labs(ordinary):
    assert "--quick" in ordinary.cst("lab", "1", "--help").stdout


@pytest.mark.parametrize("tool", [None, *TOOLS])
def test_man_pages_render_and_agree_with_the_help(me, prefix, tool):
    need_program("groff")
    page = prefix / "share/man/man1" / (f"cst-{tool}.1" if tool else "cst.1")
    shown = me.run("groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n", page)
    assert shown.stderr == ""
    assert "EXAMPLES" in shown.stdout
    if tool in (None, "count", "sample", "trace", "triage"):
        assert "OVERHEAD" in shown.stdout
    wanted = (re.findall(r"--[a-z][a-z-]+|(?<=^  )cst .*", me.cst(tool, "--help").stdout, re.M)
              if tool else [f"cst-{name}(1)" for name in TOOLS])
    assert [words for words in wanted if words not in shown.stdout] == []


@pytest.mark.parametrize("line, offered", [
    ("cst tri", "triage"),
    ("cst count --rep", "--repeat"),
    ("cst count -e task-cl", "task-clock"),
    ("cst count -e task-clock,page-fa", "task-clock,page-faults"),
    ("cst count --event=task-cl", "task-clock"),
    ("cst trace -e cst:mar", "mark"),
    ("cst sample --call-graph dw", "dwarf"),
    ("cst sample -F 99 --source f", "fallback"),
    pytest.param("cst sample -p ", str(os.getpid()), id="a pid"),
    ("cst count -- slee", "sleep"),
    ("cst lab ", "1"),
    ("cst lab 1 --qu", "--quick"),
    ("cst count -- ls --rep", None),
])
def test_completion(me, prefix, line, offered):
    script = ('. "$0/share/bash-completion/completions/cst"; COMP_LINE=$1 COMP_POINT=${#1}; '
              '_cst "$0/bin/cst"; printf "%s\\n" "${COMPREPLY[@]}"')
    result = me.run("bash", "-c", script, prefix, line)
    assert result.stderr == ""
    assert offered in result.stdout.split() if offered else not result.stdout.split()


def test_uninstall_removes_all_of_its_own_and_nothing_else(prefix, tmp_path):
    copy = shutil.copytree(prefix, tmp_path / "a copy", symlinks=True)
    others = ["bin/cst-mine", "share/man/man1/cst-mine.1"]
    for name in others:
        (copy / name).touch()
    make(REPO, "uninstall", f"PREFIX={copy}")
    assert files_under(copy) == others
    assert not list(copy.rglob("cst"))


def test_sources_kept_under_the_prefix_are_not_overwritten(tmp_path):
    (tmp_path / "share/cst").mkdir(parents=True)
    (tmp_path / "share/cst/Makefile").touch()
    assert "holds sources" in make(REPO, "install", f"PREFIX={tmp_path}", status=2)
    assert files_under(tmp_path) == ["share/cst/Makefile"]


def test_the_deb_runs_a_lab(ordinary, stage):
    need_program("dpkg-shlibdeps")
    directory = stage.new_directory()
    make(REPO, "deb", f"DIST={directory}")
    [package] = directory.glob("*.deb")
    assert re.search(r"libdw1\S* \(>= ", run("dpkg-deb", "-f", package, "Depends"))
    listing = run("dpkg-deb", "-c", package)
    assert {line.split()[1] for line in listing.splitlines()} == {"root/root"}
    assert "usr/share/doc/cst/copyright" in listing
    run("dpkg-deb", "-x", package, directory / "root")
    check_lab(ordinary, directory / "root/usr")


def test_a_tarball_makes_the_same_tarball_without_git(tmp_path):
    def names(directory):
        with tarfile.open(next(directory.glob("*.tar.gz"))) as archive:
            return sorted(archive.getnames())

    make(REPO, "dist", f"DIST={tmp_path}")
    run("tar", "-xf", *tmp_path.glob("*.tar.gz"), "-C", tmp_path)
    [sources] = tmp_path.glob("*/Makefile")
    (sources.parent / "bin").mkdir()
    (sources.parent / "bin/cst").touch()
    make(sources.parent, "dist")
    assert names(sources.parent / "build/dist") == names(tmp_path)


def test_portable_says_what_it_lacks(ordinary, portable):
    assert "debuginfod" in ordinary.run(portable, "--version").stdout
    assert "portable build has no" in ordinary.run(portable, "lab", "1", status=125).stderr
    for tool in {"count", "sample", "trace", "triage", "doctor"} & set(TOOLS):
        assert ordinary.run(portable, tool, "--help").stdout == ordinary.cst(tool, "--help").stdout


@pytest.fixture
def jail(root, portable):
    """Runs the portable cst in a root that holds only itself and a subject."""
    if root.run("unshare", "-m", "chroot", "/", "true", status=None).returncode:
        pytest.skip("no mount namespace or chroot here")
    shutil.copy(portable, root.dir)

    def cst(subject, *arguments, proc, status=0):
        shutil.copy(subject, root.dir / "subject")
        mount = "mkdir -p proc && mount -t proc proc proc && " if proc else ""
        return root.run("unshare", "-m", "sh", "-c", mount + 'exec chroot . /cst "$@"', "sh",
                        *arguments, status=status)
    return cst


@pytest.mark.parametrize("proc", [True, False], ids=["proc", "no-proc"])
def test_portable_in_an_empty_root(root, jail, program, proc):
    root.need_perf_event()
    subject = program("portable_subject", "-static", "-fomit-frame-pointer")
    assert "task-clock" in jail(subject, "count", "--", "/subject", proc=proc).stderr
    jail(subject, "sample", "-o", "out.folded", "-o", "out.html", "--", "/subject", proc=proc)
    stacks = (root.dir / "out.folded").read_text()
    assert re.search(r";main;shop::outer[^;]*;shop::inner", stacks), stacks
    assert "shop::inner" in (root.dir / "out.html").read_text()
    jail(subject, "triage", "-o", "triage.html", "--", "/subject", proc=proc)
    assert "shop::inner" in (root.dir / "triage.html").read_text()


def test_portable_tracepoints_need_only_proc(root, jail, program):
    root.need_tracepoints()
    subject = program("getppid", "-static")
    words = ("trace", "-e", "syscalls:sys_enter_getppid", "-o", "out.jsonl", "--", "/subject", 25)
    refused = jail(subject, *words, proc=False, status=None)
    assert refused.returncode and "need /proc" in refused.stderr
    jail(subject, *words, proc=True)
    lines = (root.dir / "out.jsonl").read_text().splitlines()
    assert sum("sys_enter_getppid" in line and '"tid"' in line for line in lines) == 25


def test_portable_says_that_attaching_needs_proc(root, jail, program):
    sleeper = root.start("sleep", "600")
    words = ("count", "-p", sleeper.pid, "-d", "100ms")
    refused = jail(program("getppid", "-static"), *words, proc=False, status=None)
    assert refused.returncode and "-p needs /proc" in refused.stderr


def test_portable_doctor_knows_its_libraries(ordinary, portable):
    report = ordinary.run(portable, "doctor", status=None).stdout
    assert re.search("libdebuginfod .*not in this portable build", report)
    assert "does not load" not in report
