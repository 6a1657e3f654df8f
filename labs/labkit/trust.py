"""A lab writes its results by name, and compiles and runs what its directory holds. Root must not
do that where another user can prepare the names. Whoever ran sudo is no other user."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path


def _is_strangers(status: os.stat_result) -> bool:
    return str(status.st_uid) not in ("0", str(os.stat("/").st_uid), os.environ.get("SUDO_UID"))


def _check_links(path: Path) -> None:
    for part in (*reversed(path.parents), path):
        if part.is_symlink():
            if _is_strangers(part.lstat()):
                raise OSError(errno.EPERM, f"{part} is another user's symbolic link")
            if part.exists():  # so it is no loop
                _check_links(part.parent / os.readlink(part))


def check_directory(directory: Path) -> None:
    """Raises OSError if root should keep out. The directory need not exist."""
    if os.geteuid() != 0:
        return
    _check_links(directory)
    if not directory.is_dir():
        return
    # The sticky bit marks a directory like /tmp. Those shared from Windows merely claim mode 0777.
    if _is_strangers(directory.stat()) or directory.stat().st_mode & stat.S_ISVTX:
        raise OSError(errno.EPERM, f"{directory} is another user's, or shared by all")
    for path in directory.rglob("*"):
        with suppress(FileNotFoundError):  # a running service's files come and go
            if _is_strangers(path.lstat()):
                raise OSError(errno.EPERM, f"{path} is another user's")
