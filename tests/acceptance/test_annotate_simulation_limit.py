"""A simulation that would never end is stopped, and its counts are used."""
from support import need_program, read_json


def test_a_command_that_ignores_sigterm_still_gives_counts(me, program):
    need_program("valgrind")
    me.cst("annotate", "--why", "--simulate", "--simulate-for", "5s", "-o", "out.json", "sweep",
           "--", program("simulated"), "stubborn", input="")
    notes = " ".join(read_json(me.dir / "out.json")["notes"])
    assert "stopped after 5" in notes and "did not run" not in notes
    assert "One iteration of" not in (me.dir / "out.json").read_text()
