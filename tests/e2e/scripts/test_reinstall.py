"""Installing again, and uninstalling, remove no file of the user's."""
from support import REPO
from support.installing import files_under, make

MINE = "share/cst/labs/lab-results/my answer.txt"


def test_only_what_was_installed_is_removed(tmp_path):
    def run(goal):
        return make(REPO, goal, f"PREFIX={tmp_path}")

    def keep_mine():
        (tmp_path / MINE).parent.mkdir(parents=True)
        (tmp_path / MINE).touch()

    run("install")
    installed = files_under(tmp_path)
    keep_mine()
    run("install")
    assert files_under(tmp_path) == sorted([*installed, MINE])
    run("uninstall")
    assert files_under(tmp_path) == [MINE]

    assert "cst.old" in run("install")  # no list says whose that file is
    assert files_under(tmp_path) == sorted([*installed, MINE.replace("cst", "cst.old")])
