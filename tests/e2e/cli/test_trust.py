"""Names that another user has prepared, in a directory like /tmp. JIT maps are in test_names.py."""
import os
import shutil
import stat

import pytest

from support import wait_until
from support.outputs import ONE_EACH, TARGET, contents, words
from support.user import NOBODY

ALONE = {"SUDO_UID": None}


@pytest.fixture
def shared(root):
    """root.dir becomes like /tmp, with a directory `closed` that only root may enter."""
    root.dir.chmod(0o1777)
    (root.dir / "closed").mkdir(0o700)
    (root.dir / "closed/kept").write_text("kept")
    yield root.dir
    assert contents(root.dir / "closed") == {"kept": "kept"}


def plant(path, what):
    if what == "pipe":
        os.mkfifo(path)
    elif what == "file":
        path.touch()
        path.chmod(0o666)
    else:
        path.symlink_to(what)
    os.lchown(path, NOBODY, NOBODY)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("tool, ending", ONE_EACH)
def test_no_tool_writes_through_a_planted_directory(root, shared, small_recording, tool, ending):
    shutil.copy(small_recording, shared)
    plant(shared / "results", "closed")
    result = root.cst(*words(tool, f"results/out.{ending}"), status=125, env=ALONE)
    assert "results is another user's symbolic link" in result.stderr


SERVE = ["serve", "--listen", "127.0.0.1:0"]


@pytest.mark.parametrize("name, what, arguments", [
    ("out.txt", "closed/kept", ["count", "-o", "out.txt", *TARGET]),
    ("out.txt", "closed/new", ["count", "-o", "out.txt", *TARGET]),
    ("out.txt", "closed/kept", ["count", "-o", "own.txt", *TARGET]),
    ("out.txt", "pipe", ["count", "-o", "out.txt", *TARGET]),
    ("cst.folded", "closed/kept", ["sample", *TARGET]),
    ("cst-fleet.db", "file", SERVE),
    ("cst-fleet.db", "closed/new", SERVE),
    ("cst-fleet.db-wal", "file", SERVE),
    ("cst-fleet.db-shm", "closed/kept", SERVE),
    ("fleet.db", "file", ["agent", "--db", "fleet.db", *TARGET]),
    ("fleet.db-journal", "file", ["agent", "--db", "fleet.db", *TARGET]),
    ("run.cst-journal", "file", ["report", "run.cst"]),
    ("results", "closed", ["lab", 1, "--quick", "--out", "results/1"]),
    ("lab-results", "closed", ["drill", "start", 1, "-d", "1s"]),
])
def test_a_planted_name_is_refused(root, shared, small_recording, name, what, arguments):
    shutil.copy(small_recording, shared)
    (shared / "own.txt").symlink_to("out.txt")
    plant(shared / name, what)
    result = root.cst(*arguments, status=None, env=ALONE)
    assert result.returncode in (2, 125) and "another user's" in result.stderr
    assert not (shared / "ran").exists()
    assert what != "file" or (shared / name).stat().st_size == 0


def test_a_planted_spool_is_refused(root, shared, server):
    plant(shared / "spool", "closed")
    for spool in "spool", "spool/", "spool/a/b":
        result = root.cst("agent", "--server", server.url, "--spool", spool, *TARGET, status=125,
                          env=ALONE)
        assert "another user's symbolic link" in result.stderr


def test_whoever_ran_sudo_is_no_stranger(root, shared):
    (shared / "real").mkdir()
    plant(shared / "results", "real")
    root.cst("count", "-o", "results/out.txt", *TARGET, env={"SUDO_UID": NOBODY})
    assert os.listdir(shared / "real") == ["out.txt"]


@pytest.mark.parametrize("what", ["file", "closed/kept"])
def test_planted_working_names_are_replaced(root, shared, what):
    for name in "out.cst.partial", "out.cst.partial-journal":
        plant(shared / name, what)
    plant(shared / "out.svg", "file")
    root.cst("sample", "-o", "out.cst", "-o", "out.svg", *TARGET, env=ALONE, umask=0o022)
    made = {path.name: (path.stat().st_uid, mode_of(path)) for path in shared.glob("out*")}
    assert made == {"out.cst": (0, 0o600), "out.svg": (0, 0o644)}


def test_the_journals_name_is_never_free_during_a_run(root, shared):
    cst = root.start_cst("sample", "-o", "out.cst", "--", "sh", "-c", ": > ran; exec sleep 100")
    wait_until((shared / "ran").exists)
    wait_until(lambda: (shared / "out.cst.partial-journal").stat().st_size == 0)
    cst.send_signal(15)
    cst.wait(status=None)
    assert [path.name for path in shared.glob("out*")] == ["out.cst"]


def test_a_directory_swapped_during_the_run_does_not_move_the_result(root, shared):
    (shared / "results").mkdir()
    root.cst("count", "-o", "results/kept.txt", "--", "sh", "-c",
             "mv results moved; ln -s closed results")
    assert os.listdir(shared / "moved") == ["kept.txt"]


def test_a_file_that_cannot_be_replaced_is_known_before_the_run(root, shared, ordinary):
    (shared / "out.txt").write_text("earlier")
    (shared / "out.txt").chmod(0o666)
    result = ordinary.cst("count", "-o", "out.txt", *TARGET, cwd=shared, status=125)
    assert "another user's file" in result.stderr and not (shared / "ran").exists()


def test_recordings_and_stores_are_private_whatever_the_umask(me):
    (me.dir / "run.cst").touch(0o644)
    me.cst("sample", "-o", "run.cst", "--", "true", umask=0)
    listing = me.cst("agent", "--db", "fleet.db", "--", "sh", "-c", "stat -c %a fleet.db*", umask=0)
    assert set(listing.stdout.split()) == {"600"} and mode_of(me.dir / "run.cst") == 0o600


@pytest.mark.parametrize("binary, source, directory, shown", [
    ((0, 0o755), (0, 0o600), 0o700, True),
    ((NOBODY, 0o755), (0, 0o644), 0o755, True),
    ((NOBODY, 0o755), (NOBODY, 0o600), 0o755, True),
    ((NOBODY, 0o755), (0, 0o640), 0o755, False),
    ((NOBODY, 0o755), (0, 0o644), 0o700, False),
    ((0, 0o777), (0, 0o600), 0o755, False),
])
def test_root_shows_only_source_that_the_binarys_owner_may_read(root, small_recording, binary,
                                                                source, directory, shown):
    (root.dir / "src").mkdir()
    (root.dir / "src/subject.c").write_text("the root's own words\n" * 500)
    shutil.copy(small_recording.with_name("subject"), root.dir)
    for name, (owner, mode) in (("subject", binary), ("src/subject.c", source),
                                ("src", (0, directory))):
        os.chown(root.dir / name, owner, 0)
        (root.dir / name).chmod(mode)
    result = root.cst("annotate", small_recording, "--binary", root.dir / "subject",
                      "--source-dir", ".", cwd=root.dir / "src", extra_groups=[0])
    assert ("own words" in result.stdout) == shown
