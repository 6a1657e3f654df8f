"""`cst annotate -o FILE.afdo`, judged by llvm-profdata and by what clang does with it."""
import re

import pytest

from support import REPO, need_program

SOURCE = REPO / "tests/programs/guided.c"
FLAGS = ["-O2", "-gline-tables-only", "-fdebug-info-for-profiling"]
NAMES = {"c": ("churn", "stir", "scramble"), "c++": ("_Z5churnmi", "_ZL4stirm", "_Z8scramblem")}


def line_of(text):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)


def offset_of(text):
    return line_of(text) - line_of("long churn(")


@pytest.mark.parametrize("language", NAMES)
def test_clang_inlines_the_call_that_the_profile_shows_to_be_hot(me, language):
    me.need_perf_event()
    churn, stir, scramble = NAMES[language]
    clang = [need_program("clang"), "-x", language, *FLAGS, SOURCE,
             "-Rpass=inline", "-Rpass-analysis=sample-profile"]
    inlined = rf"guided.c:(\d+):\d+: remark: '?{scramble}'? inlined into"
    assert not re.findall(inlined, me.run(*clang, "-o", "guided").stderr)
    me.cst("annotate", "-F", 5000, "-o", "p.afdo", "--", "./guided")

    # What llvm-profdata understood, as it writes it back.
    text = me.run(need_program("llvm-profdata"), "merge", "--sample", "--text", "p.afdo",
                  "-o", "-").stdout
    assert sorted(text.splitlines()) == sorted((me.dir / "p.afdo").read_text().splitlines())
    assert int(re.search(rf"^{scramble}:\d+:(\d+)$", text, re.M)[1]) > 0
    body = re.search(rf"^{churn}:.*\n((?: .*\n)+)", text, re.M)[1]
    assert re.search(rf"^ {offset_of('= stir(')}: {stir}:[1-9]\d*\n  2: [1-9]", body, re.M)
    assert re.search(rf"^ {offset_of('never')}: 0$", body, re.M)
    assert re.search(rf"^ {offset_of('the hot call')}: [1-9]", body, re.M)
    assert re.search(rf"^ {offset_of('for (')}\.\d: [1-9]", body, re.M)

    remarks = me.run(*clang, "-fprofile-sample-use=p.afdo", "-c", "-o", "guided.o").stderr
    for place in ("value % 1000", "the hot call"):
        assert re.search(rf"guided.c:{line_of(place)}:\d+: remark: Applied [1-9]\d* samples",
                         remarks)
    assert re.search(r"Applied [1-9]\d* samples from profile \(offset: \d+\.\d+\)", remarks)
    assert set(re.findall(inlined, remarks)) == {str(line_of("the hot call"))}


def test_without_debug_information_the_flags_are_given(me, program):
    me.need_perf_event()
    result = me.cst("annotate", "-o", "p.afdo", "--", program("guided", "-g0"), status=125)
    assert " ".join(FLAGS) in " ".join(result.stderr.split())
    assert not (me.dir / "p.afdo").exists()
