"""The directory in which `cst annotate --why` lets Valgrind write."""
from support import need_program


def test_it_is_private_and_goes_afterwards(me, small_recording):
    need_program("valgrind")
    scratch = me.dir / "tmp"
    scratch.mkdir()
    me.cst("annotate", "--why", "--simulate", "--", "sh", "-c",
           'stat -c %a "$TMPDIR"/cst-simulation-* >> modes; exec "$0" 100',
           small_recording.with_name("subject"), env={"TMPDIR": scratch}, timeout=300)
    assert set((me.dir / "modes").read_text().split()) == {"700"}
    assert not list(scratch.iterdir())
