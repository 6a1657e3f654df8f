"""Reading a fleet's SQLite file where one may not write."""
import os
import shutil

import pytest

from support import read_folded


@pytest.mark.parametrize("file_mode, directory_mode", [(0o444, 0o755), (0o644, 0o555)],
                         ids=["file", "directory"])
def test_a_protected_copy_is_read_and_nothing_is_left(serve, user, file_mode, directory_mode):
    server = serve()
    server.upload("main;parse 3")
    server.stop()
    directory = user.dir / "backup"
    directory.mkdir()
    shutil.copy(server.db, directory / "fleet.db")
    for path, mode in (directory / "fleet.db", file_mode), (directory, directory_mode):
        os.chown(path, user.uid, -1)
        path.chmod(mode)
    result = user.cst("report", "backup/fleet.db", "-o", "-")
    directory.chmod(0o755)
    assert read_folded(result.stdout) == read_folded("main;parse 30000000\n")
    assert os.listdir(directory) == ["fleet.db"]
