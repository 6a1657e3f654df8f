"""The second run of `cst annotate --why`, under Valgrind, as the user meets it."""
import os
import platform
import shutil

import pytest
from support import need_program, read_json, wait_until


def explain(user, command, *options, **keywords):
    result = user.cst("annotate", "--why", "--simulate", "-o", "out.json", *options, "sweep",
                      "--", *command, **keywords)
    return result, " ".join(read_json(user.dir / "out.json")["notes"])


def ledger_job(program):
    return "sh", "-c", 'echo ran >> ledger; exec "$0" < /dev/null', program("simulated")


@pytest.mark.parametrize("options, runs", [
    ([], 1), (["--simulate-for", "20s"], 1), (["--no-simulation"], 1), (["--simulate"], 2)])
def test_off_a_terminal_only_simulate_runs_the_command_again(me, program, options, runs):
    need_program("valgrind")
    me.cst("annotate", "--why", "--source", "fallback", *options, "sweep",
           "--", *ledger_job(program), input="y\n")
    assert (me.dir / "ledger").read_text() == "ran\n" * runs


@pytest.mark.parametrize("answer, runs", [("y\n", 2), ("n\n", 1), ("\n", 1), ("\x04", 1)])
def test_a_terminal_asks(me, program, answer, runs):
    need_program("valgrind")
    keyboard, terminal = os.openpty()
    os.write(keyboard, answer.encode())
    me.run("sh", "-c", 'exec "$@" <"$0" 2>"$0"', os.ttyname(terminal), me.bin / "cst", "annotate",
           "--why", "--source", "fallback", "-o", "out.json", "sweep", "--", *ledger_job(program))
    os.set_blocking(keyboard, False)
    shown = os.read(keyboard, 65536)
    os.close(keyboard)
    os.close(terminal)
    assert b"Run it again? [y/N]" in shown
    assert (me.dir / "ledger").read_text() == "ran\n" * runs


@pytest.mark.parametrize("script", [
    "cat > out/file", "cat > new; mv new out/file", "rm -rf out; mkdir out; cat > out/file",
    "sort -o out/file", "cat >&3"])
def test_the_first_runs_output_survives_the_second(ordinary, program, script):
    need_program("valgrind")
    ordinary.run("sh", "-c", 'mkdir out; exec "$@" 3> out/file', "sh", ordinary.bin / "cst",
                 "annotate", "--why", "--simulate", "--source", "fallback", "sweep", "--",
                 "sh", "-c", f'{script}; echo ran >> ledger; [ -e ran ] && echo more >&3;'
                 ': > ran; exec "$0"', program("simulated"), input="only once\n")
    assert (ordinary.dir / "out/file").read_text() == "only once\n"
    assert (ordinary.dir / "ledger").read_text() == "ran\nran\n"


def test_the_output_is_put_back_when_cst_is_killed(me, program):
    need_program("valgrind")
    script = ('if [ -e out ]; then echo half > out; : > again; exec sleep 100; fi;'
              'echo whole > out; exec "$0" < /dev/null')
    cst = me.start_cst("annotate", "--why", "--simulate", "--source", "fallback", "sweep",
                       "--", "sh", "-c", script, program("simulated"))
    wait_until((me.dir / "again").exists)
    cst.send_signal(9)
    wait_until(lambda: (me.dir / "out").read_text() == "whole\n")


def test_a_file_on_the_standard_input_is_read_again_from_the_same_place(me, program):
    need_program("valgrind")
    (me.dir / "input").write_text("heading\nrow\n")
    me.run("sh", "-c", '{ read -r _; exec "$@"; } < input', "sh", me.bin / "cst", "annotate",
           "--why", "--simulate", "--source", "fallback", "sweep",
           "--", "sh", "-c", 'exec "$0" >> copies', program("simulated"))
    assert (me.dir / "copies").read_text() == "row\nrow\n"


def test_it_is_silent_tidy_and_deaf_to_the_users_options(ordinary, program):
    need_program("valgrind")
    ordinary.run("sh", "-c", "mkdir 100%p; echo --nonsense >.valgrindrc")
    result, notes = explain(ordinary, [program("simulated")], input="only once\n",
                            env={"TMPDIR": str(ordinary.dir / "100%p"),
                                 "VALGRIND_OPTS": "--leak-check=full"})
    assert result.stdout.count("only once") == 1
    assert "Simulated by Valgrind" in notes and "did not run" not in notes
    assert not list((ordinary.dir / "100%p").iterdir())


def test_an_unknown_instruction_is_named_as_the_cause(me, program):
    need_program("valgrind")
    if platform.machine() != "x86_64":
        pytest.skip("the instruction is AVX-512")
    _, notes = explain(me, [program("simulated"), "unknown"], input="")
    assert "an instruction that Valgrind does not know" in notes


def test_missing_programs_are_named(me, program):
    _, notes = explain(me, [program("simulated")], input="", env={"PATH": str(me.dir)})
    assert "(package valgrind)" in notes and "(package llvm)" in notes


def test_a_processor_newer_than_llvm_gets_a_relative(me, program):
    need_program("llvm-mca")
    older = me.dir / "llvm-mca-13"
    older.write_text('#!/bin/sh\n[ "$1" != --version ] || { echo "Host CPU: (unknown)"; exit; }\n'
                     f'exec {shutil.which("llvm-mca")} "$@"\n')
    older.chmod(0o755)
    _, notes = explain(me, [program("simulated")], input="", env={"PATH": str(me.dir)})
    assert "the nearest that it knows" in notes
